# Completion of fairsteer for bash 4.2 and later. It asks the program, so it never goes out of date.
_fairsteer() {
    local kind word
    COMPREPLY=()
    {
        read -r kind
        while IFS=$'\t' read -r word _; do
            COMPREPLY+=("$word")
        done
    } < <(printf %s "${COMP_LINE:0:COMP_POINT}" | "${1/#\~\//$HOME/}" _complete 2>/dev/null)
    case $kind in
        files) compopt -o default ;;
        folders) compopt -o dirnames ;;
    esac
}
complete -F _fairsteer fairsteer
