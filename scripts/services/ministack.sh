# shellcheck shell=bash
# ministack stands in for DynamoDB, SQS, S3, Lambda and CloudFormation.

python_with ministack ministack==1.5.33 aws-sam-translator

ministack_port=$(free_port)
export SUNDRY_TEST_AWS=http://127.0.0.1:$ministack_port
# Functions that run in it call FUNCTION_ENDPOINT.
start ministack env BIND_HOST=127.0.0.1 MINISTACK_HOST=127.0.0.1 GATEWAY_PORT="$ministack_port" \
    SFTP_ENABLED=0 IOT_MTLS_ENABLED=0 DOCKER_HOST=unix:///nonexistent LOG_LEVEL=WARNING \
    TMPDIR="$SCRATCH" AWS_ENDPOINT_URL="${FUNCTION_ENDPOINT:-$SUNDRY_TEST_AWS}" \
    "$TOOLS/ministack/bin/ministack"
wait_for_port "$ministack_port"
