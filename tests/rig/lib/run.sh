#!/bin/bash
# run.sh TOOLS CMD...: pid 1 of the private namespaces. When it exits, the kernel ends all the rest.
# shellcheck disable=SC2030,SC2031 # The subshell's PATH is meant to end with it.
(($$ == 1)) || { echo "rig: use 'rig run'" >&2; exit 125; }

# The caller's adb server may have real phones on it.
unset ADB_SERVER_SOCKET ANDROID_ADB_SERVER_ADDRESS ANDROID_ADB_SERVER_PORT
export ANDROID_RIG_STATE=$1/run

( # A subshell, so that nothing set here reaches CMD.
  set -euo pipefail
  export PATH=/usr/sbin:/usr/bin:/sbin:/bin
  unset ANDROID_SERIAL
  tools=$1 state=$ANDROID_RIG_STATE here=$(dirname "$(dirname "$0")")

  mount -t tmpfs -o mode=755 rig "$state" # seen by this run only
  mkdir "$state"/{bin,home}
  trap '(($? == 0)) || { tail -n 20 "$state"/*.log >&3; echo "rig: the devices did not start" >&3; }' EXIT
  exec 3>&2 >"$state/start.log" 2>&1

  "$tools/system/bin/toybox" ifconfig lo up
  echo 2400 >/proc/sys/net/unix/max_dgram_qlen # this namespace only; Android's value, for logd

  printf '#!/bin/bash\nANDROID_RIG_STATE=%q exec %q "$@"\n' "$state" "$here/rig" >"$state/bin/rig"
  printf '#!/bin/bash\nunset ADB_VENDOR_KEYS\nHOME=%q ANDROID_ADB_LOG_PATH=%q %s exec %q "$@"\n' \
    "$state/home" "$state/adb.log" 'ADB_USB=0 ADB_MDNS=0 ADB_EMU=0' "$tools/host/adb" >"$state/bin/adb"
  chmod 755 "$state"/bin/*
  adb() { timeout 20 "$state/bin/adb" "$@" 3>&-; }

  ports=([1]=5555 [2]=5557)
  for n in 1 2; do
    env -i PATH="$PATH" setsid -f unshare --mount --pid --ipc --uts --fork --kill-child \
      "$here/lib/device.sh" "$tools" $n "${ports[n]}" >"$state/device$n.log" 2>&1 3>&-
  done
  (cd / && adb start-server)
  for port in "${ports[@]}"; do
    listening=$(printf ':%04X 0*:0000 0A' "$port") deadline=$((SECONDS + 20))
    until grep -qs "$listening" /proc/net/tcp{,6}; do
      ((SECONDS < deadline)) || exit 1
      sleep .02
    done
    adb connect "127.0.0.1:$port"
    adb -s "127.0.0.1:$port" wait-for-device
  done
) </dev/null
# shellcheck disable=SC2181 # An `||` on the subshell itself would switch off its `set -e`.
(($? == 0)) || exit 125

shift
PATH=$ANDROID_RIG_STATE/bin:$PATH
(exec -- "$@")
exit
