#compdef fairsteer
# Completion of fairsteer for zsh. It asks the program, so it never goes out of date.
_fairsteer() {
    local -a lines offers
    local program=${(Q)words[1]}
    lines=(${(f)"$(print -rn -- "${words[1,CURRENT-1]} $PREFIX" | ${program/#\~\//$HOME/} _complete 2>/dev/null)"})
    compset -P 1 '--*='
    case $lines[1] in
        files) _files ;;
        folders) _files -/ ;;
        words)
            offers=("${(@)${(@)lines[2,-1]%$'\t'}/$'\t'/:}")
            _describe fairsteer offers
            ;;
        *) return 1 ;;
    esac
}
if [[ $zsh_eval_context[-1] == loadautofunc ]]; then
    _fairsteer "$@"
else
    compdef _fairsteer fairsteer
fi
