# A throwaway PostgreSQL server on loopback, for the tests of generated SQL.

as_postgres() {
  if [ "$(id -u)" = 0 ]; then (cd / && runuser -u postgres -- "$@"); else "$@"; fi
}

start_postgresql() {
  if ! compgen -G "/usr/lib/postgresql/*/bin/initdb" >/dev/null; then
    command -v apt-get >/dev/null && [ "$(id -u)" = 0 ] || return 0
    apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes postgresql >/dev/null
  fi
  postgres_programs=$(printf '%s\n' /usr/lib/postgresql/*/bin | sort -V | tail -1)
  postgres_data=$(as_postgres env -u TMPDIR mktemp -d)
  local port
  port=$(python3 -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])')
  as_postgres "$postgres_programs/initdb" -D "$postgres_data" -U tester -A trust -E UTF8 --no-locale >/dev/null
  as_postgres "$postgres_programs/pg_ctl" -D "$postgres_data" -l "$postgres_data/log" --silent --wait \
    -o "-h 127.0.0.1 -p $port -k $postgres_data -c fsync=off" start
  export RULEGEN_POSTGRESQL="host=127.0.0.1 port=$port user=tester dbname=postgres"
}

stop_postgresql() {
  [ -n "${postgres_data:-}" ] || return 0
  as_postgres "$postgres_programs/pg_ctl" -D "$postgres_data" --silent --mode immediate stop || true
  rm -rf "$postgres_data"
}
