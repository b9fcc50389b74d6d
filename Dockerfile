# It has been linted, and never built or run. See docs/guides/operating.md.
FROM python:3.12-slim-bookworm AS build
RUN pip install --no-cache-dir "uv==0.14.0"
WORKDIR /source
COPY . .
ENV UV_PROJECT_ENVIRONMENT=/opt/robotlab UV_COMPILE_BYTECODE=1 UV_PYTHON_DOWNLOADS=never
RUN uv sync --frozen --no-dev --no-editable --no-cache --extra otel --extra postgres

FROM python:3.12-slim-bookworm
RUN useradd --uid 10001 --create-home robotlab
COPY --from=build /opt/robotlab /opt/robotlab
ENV PATH=/opt/robotlab/bin:$PATH PYTHONUNBUFFERED=1
USER 10001
# Mount the folder that has robotlab.toml and your bots here.
WORKDIR /etc/robotlab
EXPOSE 8080
HEALTHCHECK --interval=15s --timeout=10s --start-period=60s \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8080, timeout=8); c.request('GET', '/healthz'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["robotlab"]
CMD ["serve"]
