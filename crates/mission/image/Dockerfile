# Orion puts the FROM line before this. Its own binary is mounted at each start, and is not part of the image.
USER root
COPY packages /tmp/packages
RUN command -v apt-get >/dev/null || { echo "The base image has no apt-get. Use one of Debian's or Ubuntu's" >&2; exit 1; }; \
    apt-get update -qq \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $(cat /tmp/packages) $(command -v npm >/dev/null || echo npm) \
 && rm -rf /var/lib/apt/lists/* /tmp/packages
# Pi needs Node 22.19.
RUN node -e 'const [major, minor] = process.versions.node.split("."); process.exit(major * 100 + +minor < 2219 ? 1 : 0)' \
 || npm install --global --force --no-fund --no-audit --prefix /usr/local node@22
RUN npm install --global --ignore-scripts --no-fund --no-audit --prefix /usr/local @earendil-works/pi-coding-agent@1.10.0 \
 && npm cache clean --force \
 && pi --version
# Last, as the gateway is not there during the build. These hold for programs that lose the proxy variables.
RUN proxy=http://127.0.0.1:61080 \
 && printf 'Acquire::http::Proxy "%s";\nAcquire::https::Proxy "%s";\n' $proxy $proxy >/etc/apt/apt.conf.d/90orion \
 && npm config set --global proxy=$proxy https-proxy=$proxy \
 && pip config set --global global.proxy $proxy \
 && pip config set --global global.break-system-packages true
