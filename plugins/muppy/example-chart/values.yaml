# The image of each part that names none.
docker_image: nginx:1.27-alpine

# Variables for every part. They are kept in a Secret.
secret_env: {}

# Helm would add any parts listed here to the synced ones, so there are none.
mpy_meta_config:
  parts: {}
