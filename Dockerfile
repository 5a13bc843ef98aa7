# Debian, since Temporal's worker has no build for Alpine's musl. The full image can compile better-sqlite3 if it must.
FROM node:24-bookworm AS build
WORKDIR /app
COPY package.json package-lock.json ./
# Without scripts, since `prepare` needs the source, and this layer should outlive a change to it.
RUN npm ci --ignore-scripts && npm rebuild better-sqlite3
COPY . .
RUN npm run build && npm prune --omit=dev --ignore-scripts

FROM node:24-bookworm-slim
# Temporal's worker checks TLS, as to Temporal Cloud, against the system's certificates.
RUN apt-get update \
  && apt-get install --yes --no-install-recommends ca-certificates \
  && rm -rf /var/lib/apt/lists/* \
  && ln -s /app/dist/src/cli/main.js /usr/local/bin/postrider
WORKDIR /app
COPY --from=build /app/node_modules node_modules
COPY --from=build /app/package.json /app/LICENSE ./
COPY --from=build /app/dist dist

# POSTRIDER_URL leads the health check, and commands that are run in the container, to its own API.
ENV NODE_ENV=production POSTRIDER_URL=http://127.0.0.1:8080
# The image's `node` user, by number, so that Kubernetes can tell that it is not root.
USER 1000:1000
EXPOSE 8080
HEALTHCHECK --interval=10s --timeout=5s --start-period=60s \
  CMD ["node", "-e", "fetch(process.env.POSTRIDER_URL + '/readyz').then(({ ok }) => process.exit(ok ? 0 : 1))"]
ENTRYPOINT ["postrider"]
CMD ["serve", "--host", "0.0.0.0"]
