# Three targets, which docs/containers.md describes: `daemon` (the default) and `dashboard` for a site,
# and `cluster` for the demonstration in docker-compose.yml.
ARG BASE_IMAGE=debian:trixie-slim

FROM ${BASE_IMAGE} AS python
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends ca-certificates python3 tini \
    && rm -rf /var/lib/apt/lists/*
ENV PATH=/opt/fairsteer/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin \
    LANG=C.UTF-8 \
    PYTHONUNBUFFERED=1


FROM python AS libraries
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends python3-pip python3-venv
# The libraries have a layer of their own, which a change to the code leaves alone.
COPY pyproject.toml /source/
RUN python3 -m venv --without-pip /opt/fairsteer \
    && python3 -c 'import sys, tomllib; print(*tomllib.load(sys.stdin.buffer)["project"]["dependencies"], sep="\n")' \
        < /source/pyproject.toml > /tmp/requirements.txt \
    && /usr/bin/python3 -m pip --python /opt/fairsteer install --no-cache-dir --no-compile --requirement /tmp/requirements.txt \
    && cd /opt/fairsteer/lib/python3*/site-packages \
    && find numpy scipy pyarrow -type d \( -name tests -o -name include \) -prune -exec rm -r {} + \
    && python3 -m compileall -q .


FROM libraries AS program
COPY . /source
RUN /usr/bin/python3 -m pip --python /opt/fairsteer install --no-cache-dir --no-deps --root /program /source \
    && install -D --mode 644 /source/containers/dashboard_health.py /opt/health/dashboard.py


# With Debian 13's libmariadb, slurmdbd stops with error 5027. Debian 12's comes from the same mirror.
FROM python AS libmariadb
WORKDIR /tmp
RUN apt-get update \
    && . /etc/os-release \
    && mirror=$(apt-get indextargets --format '$(REPO_URI)' "Codename: $VERSION_CODENAME" | head -n 1) \
    && echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror bookworm main" \
        > /etc/apt/sources.list.d/bookworm.list \
    && apt-get update --error-on=any \
    && apt-get download libmariadb3/bookworm \
    && dpkg --extract libmariadb3_*.deb unpacked \
    && mkdir /opt/libmariadb \
    && cp --no-dereference unpacked/usr/lib/*/libmariadb.so.3* /opt/libmariadb


FROM python AS common
COPY --from=libraries /opt/fairsteer /opt/fairsteer


FROM common AS cluster
RUN export DEBIAN_FRONTEND=noninteractive \
    && apt-get update \
    && apt-get install --yes --no-install-recommends postgresql-common \
    && echo 'create_main_cluster = false' >> /etc/postgresql-common/createcluster.conf \
    && apt-get install --yes --no-install-recommends postgresql mariadb-server munge \
        slurmctld slurmd slurmdbd slurmrestd slurm-client slurm-wlm-jwt-plugin \
    # Installing makes keys and a database, which everybody with this image would share.
    && rm -rf /etc/munge/munge.key /etc/ssl/private/* /var/lib/mysql /var/lib/apt/lists/*
# `testbed` has the number of the other images' user, who has to read the secrets that it makes.
# `operator` is who the daemon is to Slurm.
RUN useradd --uid 10001 --user-group --home-dir /tmp testbed \
    && useradd --uid 10002 --gid operator --home-dir /nonexistent --shell /usr/sbin/nologin operator \
    && install --directory --owner testbed --group testbed --mode 700 \
        /data /secrets/munge /secrets/jwt /secrets/accounting /secrets/rest /secrets/store-writer /secrets/store-reader
COPY --from=libmariadb /opt/libmariadb /opt/libmariadb
COPY --from=program /program /
ENV SLURM_CONF=/tmp/cluster/slurm.conf
USER 10001:10001
WORKDIR /tmp
ENTRYPOINT ["tini", "--", "python", "-m", "fairsteer.testbed.stack"]


FROM common AS runtime
# More fonts for PDFs, such as fonts-noto-cjk.
ARG FONTS=fonts-dejavu-core
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends fonts-open-sans $FONTS \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --home-dir /var/lib/fairsteer --shell /usr/sbin/nologin fairsteer \
    && install --directory --owner fairsteer --group fairsteer --mode 700 /var/lib/fairsteer /secrets/dashboard
COPY --from=program /program /
ENV FAIRSTEER_CONFIG=/etc/fairsteer/fairsteer.yaml \
    STATE_DIRECTORY=/var/lib/fairsteer
USER 10001:10001
WORKDIR /var/lib/fairsteer
ENTRYPOINT ["tini", "--", "fairsteer"]


FROM runtime AS dashboard
COPY --from=program /opt/health /opt/health
EXPOSE 8750
HEALTHCHECK --interval=30s --timeout=20s --start-period=1m CMD ["python", "/opt/health/dashboard.py"]
CMD ["serve", "--host", "0.0.0.0", "--token-file", "/secrets/dashboard/token"]


FROM runtime AS daemon
HEALTHCHECK --interval=1m --timeout=30s --start-period=15m CMD ["fairsteer", "status"]
CMD ["run"]
