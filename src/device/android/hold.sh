#!/bin/sh
# Holds a phone for one run (benchctl-hold), until its input closes. It runs on the phone, so what it
# changes is put back even if the host is killed or the cable is pulled. With `only_tidy` set, it
# only cleans up after an earlier run that could not.
[ -z "${only_tidy:-}" ] || [ -d /data/local/tmp/benchctl ] || exit
mkdir -p /data/local/tmp/benchctl && cd /data/local/tmp/benchctl || exit 1
is_running() { grep -q "$2" "/proc/${1:-none}/cmdline" 2>/dev/null; }

holder=$(readlink lock)
if is_running "$holder" benchctl-hold; then echo busy; exit; fi
[ -z "$holder" ] || rm -f lock
ln -s $$ lock || [ -L lock ] || exit 1
# Two runs may both have found a stale lock; the later link wins.
[ -z "$holder" ] || sleep 0.3
if [ "$(readlink lock)" != $$ ]; then echo busy; exit; fi

# Ends what a run started, and removes the user's inputs and all that was made from them.
end_run() {
  agent=$(cat agent.pid 2>/dev/null)
  if is_running "$agent" benchctl; then kill -9 "$agent"; fi
  [ ! -s app ] || am force-stop "$(cat app)" </dev/null >/dev/null
  rm -rf job agent.pid app cache/*.part passing
  # Inputs are a cache's plain files. Its folders, which are programs and models, stay.
  find cache -maxdepth 1 -type f -exec rm -f {} +
  for job in /sdcard/Android/data/*/files/benchctl; do
    rm -rf "$job/job.json" "$job/records.log" "$job/out" "$job"/in/*.part
    find "$job/in" -maxdepth 1 -type f -exec rm -f {} +
  done
} 2>/dev/null
release() {
  trap '' HUP TERM INT
  end_run
  [ ! -e fixed ] || cmd power set-fixed-performance-mode-enabled false
  [ ! -s awake ] || settings put global stay_on_while_plugged_in "$(cat awake)"
  rm -f awake fixed lock
} >/dev/null 2>&1
trap '' PIPE
trap exit HUP TERM INT
trap release EXIT
end_run
[ -z "${only_tidy:-}" ] || exit

# What is changed is noted in files, in case this script is killed or the phone restarts during the run.
[ -s awake ] || settings get global stay_on_while_plugged_in 2>/dev/null </dev/null | sed 's/^null$/0/' | grep '^[0-9]' >awake
[ ! -s awake ] || settings put global stay_on_while_plugged_in 7 </dev/null
input keyevent KEYCODE_WAKEUP >/dev/null 2>&1 </dev/null
: >fixed
# Where the mode does not exist, the command may succeed and print a complaint.
if said=$(cmd power set-fixed-performance-mode-enabled true 2>&1 </dev/null) && [ -z "$said" ]; then fixed=fixed; fi
echo "held $fixed"
read -r _
