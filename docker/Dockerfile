# Build from the repository's root: docker build -f docker/Dockerfile -t steadymean .
FROM python:3.11-slim AS build
COPY . /src
RUN python -m venv --without-pip /opt/steadymean \
 && pip --python /opt/steadymean/bin/python install --no-cache-dir /src
# The cache is keyed by the package's path, which is the same in the final image.
RUN install /src/docker/entrypoint.sh /opt/steadymean/bin/entrypoint \
 && NUMBA_CACHE_DIR=/opt/steadymean/compiled /opt/steadymean/bin/entrypoint \
    /opt/steadymean/bin/python -m app.warmup

FROM python:3.11-slim
RUN useradd --uid 10001 --no-create-home --shell /usr/sbin/nologin steadymean \
 && install -d -o 10001 -m 700 /data
COPY --from=build /opt/steadymean /opt/steadymean
# Beyond loopback the server starts only if STEADYMEAN_TOKEN is set.
ENV PATH=/opt/steadymean/bin:$PATH \
    NUMBA_CACHE_DIR=/tmp/compiled \
    STEADYMEAN_HOST=0.0.0.0 \
    STEADYMEAN_PORT=8000 \
    STEADYMEAN_DATA_DIR=/data
USER 10001
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=15s --timeout=5s --start-period=90s \
    CMD ["python", "-c", "import http.client, os; c = http.client.HTTPConnection('127.0.0.1', int(os.environ['STEADYMEAN_PORT'])); c.request('GET', '/healthz'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["entrypoint", "steadymean"]
CMD ["serve"]
