# shellcheck shell=bash
# A MinIO server with one empty bucket, for the tests of tables and streams on S3.

need_conda minio minio-server

SUNDRY_TEST_S3_ENDPOINT="http://127.0.0.1:$(free_port)"
export SUNDRY_TEST_S3_ENDPOINT
export SUNDRY_TEST_S3_BUCKET=sundry-test
export SUNDRY_TEST_S3_REGION=us-east-1
export SUNDRY_TEST_S3_ACCESS_KEY_ID=sundry-test
export SUNDRY_TEST_S3_SECRET_ACCESS_KEY=sundry-test-secret
export AWS_EC2_METADATA_DISABLED=true

# MinIO takes a folder in its data folder for a bucket.
mkdir -p "$SCRATCH/minio/data/$SUNDRY_TEST_S3_BUCKET"
start minio env MINIO_UPDATE=off MINIO_BROWSER=off \
    MINIO_ROOT_USER="$SUNDRY_TEST_S3_ACCESS_KEY_ID" \
    MINIO_ROOT_PASSWORD="$SUNDRY_TEST_S3_SECRET_ACCESS_KEY" \
    minio server --quiet --certs-dir "$SCRATCH/minio/certs" \
    --address "${SUNDRY_TEST_S3_ENDPOINT#http://}" "$SCRATCH/minio/data"
wait_for_port "${SUNDRY_TEST_S3_ENDPOINT##*:}"
