"""The parts of the demo that import Airflow. They run only in its child processes."""
