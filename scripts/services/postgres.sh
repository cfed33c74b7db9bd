# shellcheck shell=bash
# PostgreSQL with TLS and an ordinary role, and PgBouncer in transaction mode in front of it.

need_apt pg_ctlcluster postgresql
need_apt openssl openssl
PATH=$PATH:/usr/sbin
need_apt pgbouncer pgbouncer

start_postgres() {
    local bin folder=$SCRATCH/postgres port pooler_port as_user=()
    bin=$(printf '%s\n' /usr/lib/postgresql/*/bin | sort -V | tail -n 1)
    port=$(free_port)
    pooler_port=$(free_port)

    mkdir "$folder"
    local new_key=(openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 30)
    for name in root stranger; do
        "${new_key[@]}" -subj "/CN=$name" -keyout "$folder/$name.key" -out "$folder/$name.crt" 2>/dev/null
    done
    for name in localhost holder; do
        "${new_key[@]}" -subj "/CN=$name" -keyout "$folder/$name.key" -out "$folder/$name.crt" \
            -CA "$folder/root.crt" -CAkey "$folder/root.key" \
            -addext "subjectAltName=DNS:$name" -addext basicConstraints=CA:FALSE 2>/dev/null
    done
    cat >"$folder/hba.conf" <<EOF
local all all trust
hostssl all holder 127.0.0.1/32 cert
host all sundry 127.0.0.1/32 scram-sha-256
EOF
    echo '"sundry" "secret"' >"$folder/users.txt"
    cat >"$folder/pgbouncer.ini" <<EOF
[databases]
sundry = host=127.0.0.1 port=$port
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = $pooler_port
unix_socket_dir =
auth_type = scram-sha-256
auth_file = $folder/users.txt
pool_mode = transaction
default_pool_size = 8
max_client_conn = 500
EOF

    # Neither program runs as root.
    if [[ $EUID == 0 ]]; then
        chmod o+x "$SCRATCH"
        chown -R postgres "$folder"
        as_user=(setpriv --reuid postgres --regid postgres --clear-groups)
    fi
    as_user+=(env --chdir "$folder")
    "${as_user[@]}" "$bin/initdb" --no-sync -A trust -U admin -E UTF8 --locale C data >/dev/null
    # Sundry must not lean on the database's default isolation.
    "${as_user[@]}" "$bin/postgres" --single -D data -c log_checkpoints=off postgres >/dev/null <<EOF
CREATE ROLE sundry LOGIN PASSWORD 'secret'
CREATE ROLE holder LOGIN IN ROLE sundry
CREATE DATABASE sundry OWNER sundry
ALTER ROLE sundry SET default_transaction_isolation = 'repeatable read'
EOF
    start postgres "${as_user[@]}" "$bin/postgres" -D data -h 127.0.0.1 -p "$port" -k "$folder" \
        -c max_connections=300 -c hba_file="$folder/hba.conf" -c ssl=on -c ssl_ca_file=../root.crt \
        -c ssl_cert_file=../localhost.crt -c ssl_key_file=../localhost.key
    start pgbouncer "${as_user[@]}" pgbouncer pgbouncer.ini
    wait_for_port "$port"
    wait_for_port "$pooler_port"
    for _ in {1..100}; do
        "$bin/pg_isready" --quiet --host 127.0.0.1 --port "$port" && break
        sleep 0.1
    done

    export SUNDRY_TEST_POSTGRES=postgres://sundry:secret@127.0.0.1:$port/sundry
    export SUNDRY_TEST_PGBOUNCER=postgres://sundry:secret@127.0.0.1:$pooler_port/sundry
    # It holds the certificates and the socket.
    export SUNDRY_TEST_POSTGRES_FOLDER=$folder
    # For tests that start and crash a database of their own.
    export SUNDRY_TEST_POSTGRES_BIN=$bin
}
start_postgres
