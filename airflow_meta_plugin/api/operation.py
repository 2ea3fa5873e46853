"""How an operation is declared: its parameters, its result, its URL and its command."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Callable, Iterable, Mapping

from airflow_meta_plugin.core.errors import BadParameter, NoSuchRun
from airflow_meta_plugin.core.messages import Code, Message
from airflow_meta_plugin.core.parameters import Parameter, check_needs, read_parameters
from airflow_meta_plugin.db.database import RequestContext
from airflow_meta_plugin.diagnose.why_date import why_no_such_run

# The last part of a path such as tables/<name>, and the NAME of a command.
NAME = Parameter("name", Message("The one to show; omit it to list all"))


@dataclass(frozen=True, eq=False)
class Command:
    """How `airflow-meta` takes an operation's parameters. Any that is not listed here becomes an --option."""

    name: str
    description: Message
    positionals: tuple[Parameter, ...] = ()
    # Comma-separated lists in a URL. The command also takes them one name at a time.
    repeatable: tuple[Parameter, ...] = ()
    page_only: tuple[Parameter, ...] = ()
    # If set, the first positional is required, and this is the error without it.
    usage_error: Message | None = None


@dataclass(frozen=True)
class Operation:
    # Below /diagnostics/. A path that ends in /<name> passes that part as the parameter `name`.
    path: str
    # Called with the RequestContext, and with each parsed parameter as a keyword argument.
    run: Callable[..., object]
    # The frozen dataclasses that `run` may return. Each needs a view in `render/views/`.
    results: tuple[type, ...]
    parameters: tuple[Parameter, ...] = ()
    # Parameters that mean nothing without another one, such as {"run_id": "dag_id"}.
    needs: Mapping[str, str] = field(default_factory=dict)
    # True if the parameters depend on `name`, as a query's do. `run` then gets `name` and the unparsed `raw_params`.
    open_ended: bool = False
    # Replaces `run` for an HTML page, and leaves the slow parts for the page's script to fetch.
    run_for_browser: Callable[..., object] | None = None
    # A list and its /<name> operation may share one command.
    command: Command | None = None

    @property
    def section(self) -> str:
        return self.path.partition("/")[0]

    @property
    def takes_name(self) -> bool:
        return self.path.endswith("/<name>")

    def answer(self, request: RequestContext, raw_params: Mapping[str, str], *, for_browser: bool = False) -> object:
        try:
            return self._answer(request, raw_params, (for_browser and self.run_for_browser) or self.run)
        except NoSuchRun as error:
            error.message = why_no_such_run(request, error) or error.message
            raise

    def _answer(self, request: RequestContext, raw_params: Mapping[str, str], run: Callable[..., object]) -> object:
        if self.open_ended:
            others = {name: text for name, text in raw_params.items() if name != NAME.name}
            return run(request, name=NAME.read(raw_params.get(NAME.name), request.now), raw_params=others)
        values = read_parameters(self.parameters, raw_params, request.now)
        check_needs(values, self.needs)
        return run(request, **values)


def collect_params(pairs: Iterable[tuple[str, str]]) -> dict[str, str]:
    """A request's unparsed parameters by name. `Dag-Id` counts as `dag_id`; two values for one name are refused."""
    raw_params: dict[str, str] = {}
    for given_name, value in pairs:
        name = given_name.strip().lower().replace("-", "_")
        if raw_params.setdefault(name, value) != value:
            raise BadParameter(Message("{name} is given twice, with different values.", name=Code(name[:100])))
    return raw_params
