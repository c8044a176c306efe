# Completion of fairsteer for fish. It asks the program, so it never goes out of date.
function __fairsteer_complete
    set -l words (commandline --current-process --cut-at-cursor --tokenize)
    set -l token (commandline --current-token --cut-at-cursor)
    set -l program (string replace --regex -- '^~/' $HOME/ $words[1])
    command --query $program; or return
    set -l lines (printf '%s %s' (string escape -- $words | string join ' ') "$token" | $program _complete 2>/dev/null)
    set -l flag (string match --regex -- '^--[^=]*=' "$token")
    set -l value (string replace --regex -- '^--[^=]*=' '' "$token" | string unescape)
    set -l offers
    switch "$lines[1]"
        case files
            set offers (__fish_complete_path "$value")
        case folders
            set offers (__fish_complete_directories "$value")
        case words
            set offers $lines[2..]
    end
    string join -- \n "$flag"$offers
end
complete --command fairsteer --no-files --arguments '(__fairsteer_complete)'
