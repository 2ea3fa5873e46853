"""One function a page, shared by the web hosts and the command."""
