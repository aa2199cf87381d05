FROM python:3.13-slim AS build
WORKDIR /source
COPY . .
RUN python -m venv /opt/requal \
    && /opt/requal/bin/pip install --no-cache-dir --constraint constraints.txt '.[tracing]'

FROM python:3.13-slim
RUN useradd --uid 10001 --user-group --no-create-home --home-dir /var/lib/requal --shell /usr/sbin/nologin requal \
    && install --directory --owner requal --group requal --mode 700 /var/lib/requal
COPY --from=build /opt/requal /opt/requal
ENV PATH=/opt/requal/bin:$PATH \
    REQUAL_DATA_DIR=/var/lib/requal
# By number, so that Kubernetes can verify runAsNonRoot.
USER 10001:10001
WORKDIR /var/lib/requal
# An embedded database keeps its secret-key here too, unless REQUAL_SECRET_KEY gives one.
VOLUME /var/lib/requal
EXPOSE 8420
# http.client, since urllib would send this through HTTP_PROXY.
HEALTHCHECK --interval=10s --timeout=5s --start-period=60s --retries=3 \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8420, timeout=4); c.request('GET', '/health/ready'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["requal"]
CMD ["serve", "--host", "0.0.0.0"]
