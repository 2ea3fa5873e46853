# make demo   start a local Airflow with the plugin and the example DAGs
# make test   run the tests
# Both take AIRFLOW=3 for Airflow 3, and ARGS for the command's own options: make demo ARGS="--port 9090"

AIRFLOW = 2
ARGS =
LOCAL_UV = .tools/uv/bin/uv

ifeq ($(shell command -v uv),)
UV = $(LOCAL_UV)
NEEDS_UV = $(LOCAL_UV)
else
UV = uv
endif

ifeq ($(strip $(AIRFLOW)),2)
RUN = $(UV) run
else ifeq ($(strip $(AIRFLOW)),3)
# An environment of its own, so that going back and forth reinstalls nothing.
RUN = UV_PROJECT_ENVIRONMENT=.tools/airflow3 $(UV) run --no-group af2 --group af3
else
$(error AIRFLOW must be 2 or 3, not "$(AIRFLOW)")
endif

.PHONY: demo test

demo: $(NEEDS_UV)
	$(RUN) airflow-meta demo $(ARGS)

test: $(NEEDS_UV)
	$(RUN) pytest $(ARGS)

$(LOCAL_UV):
	python3 -m venv --clear .tools/uv
	.tools/uv/bin/python -m pip install --quiet uv
