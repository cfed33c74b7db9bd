# shellcheck shell=bash
# Two memcached servers, and a third that speaks TLS.

need_apt memcached memcached
need_apt openssl openssl

start_memcached() {
    local port=$1
    shift
    start "memcached-$port" memcached --user="$(id -un)" --listen=127.0.0.1 --port="$port" "$@"
    wait_for_port "$port"
}

memcached_first=$(free_port)
start_memcached "$memcached_first"
memcached_second=$(free_port)
start_memcached "$memcached_second"
export SUNDRY_TEST_MEMCACHED=127.0.0.1:$memcached_first,127.0.0.1:$memcached_second

openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=localhost \
    -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:false \
    -keyout "$SCRATCH/memcached.key" -out "$SCRATCH/memcached.crt" 2>/dev/null
memcached_tls=$(free_port)
start_memcached "$memcached_tls" --enable-ssl \
    --extended="ssl_chain_cert=$SCRATCH/memcached.crt,ssl_key=$SCRATCH/memcached.key"
export SUNDRY_TEST_MEMCACHED_TLS=127.0.0.1:$memcached_tls
export SUNDRY_TEST_MEMCACHED_CERTIFICATE=$SCRATCH/memcached.crt
