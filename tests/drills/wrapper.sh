#!/bin/sh
# Stands in for a Slurm command of the same name. It notes each write, and can hold any command just before
# the real one runs, or a write just after: see `Desk` in traps.py.
name=${0##*/}
line="$name $*"

hold() {
    [ -e "$DRILL_DESK/$1" ] && read -r pattern < "$DRILL_DESK/$1" || return 0
    # shellcheck disable=SC2254
    case $line in $pattern) ;; *) return 0 ;; esac
    mv "$DRILL_DESK/$1" "$DRILL_DESK/sprung" || return 0
    echo "$$ $line" > "$DRILL_DESK/held"
    while [ -e "$DRILL_DESK/sprung" ]; do sleep 0.02; done
}

hold before
case $line in
    *" modify "* | *" update "*) echo "${DRILL_DESK##*/} $line" >> "$DRILL_TRACE" ;;
    *) exec "$DRILL_REAL/$name" "$@" ;;
esac
"$DRILL_REAL/$name" "$@"
status=$?
hold after
exit $status
