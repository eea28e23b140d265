#!/bin/bash
# The host installs a wheel without its requirements, then runs this. It adds what a leader lacks.
# A failure is explained but not passed on, since the host would then skip the rest of its installation.
set -eu

# This file is VENV/lib/python3.N/site-packages/PACKAGE/post_install.sh.
python="$(cd "$(dirname "$0")/../../../.." && pwd)/bin/python"
[ -x "$python" ] || python="${PIO_VENV:-/opt/pioreactor/venv}/bin/python"
command=("$python" -P -m pioreactor_calibration_shrinkage.libraries)

# The environment belongs to `pioreactor`, whoever started the installation.
if id pioreactor >/dev/null 2>&1 && [ "$(id -un)" != pioreactor ]; then
    command=(sudo -u pioreactor "${command[@]}")
fi
"${command[@]}" || echo "Could not check for numpy and plotext. Run pio-shrinkage for the steps." >&2
