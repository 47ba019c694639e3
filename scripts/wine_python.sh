#!/usr/bin/env bash
# usage: wine_python.sh DIR VERSION [requirements...]. Makes DIR/python, a Windows Python that runs under Wine.
# For Linux on x86-64, with micromamba and wine. It installs nothing on the system.
set -euo pipefail
directory=$(realpath -m "$1") version=$2; shift 2
micromamba create -q -y --override-channels -c conda-forge --no-pyc -p "$directory/root" --platform win-64 \
  "python=$version" > /dev/null
python3 -m pip install -q --no-compile --no-warn-conflicts --target "$directory/root/Lib/site-packages" --only-binary=:all: \
  --python-version "$version" --platform win_amd64 "$@"
rm "$directory/root/DLLs/_wmi.pyd" # Wine lacks part of WMI, and the platform module works without it
# Mono and Gecko are disabled, and the C runtime is Microsoft's. Wine gives Python valid standard handles only for pipes.
cat > "$directory/python" <<END
#!/usr/bin/env bash
set -o pipefail
unset OPENBLAS_CORETYPE OPENBLAS_L2_SIZE LD_LIBRARY_PATH PYTHONDONTWRITEBYTECODE
export WINEPREFIX="$directory/prefix" WINEDEBUG=-all WINEDLLOVERRIDES="mscoree=;mshtml=;ucrtbase=n,b"
: | wine "$directory/root/python.exe" "\$@" 2>&1 | tr -d '\r'
END
chmod +x "$directory/python"
