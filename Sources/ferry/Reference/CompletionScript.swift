/// The completion script for each shell, which `ferry completions` prints.
///
/// A script passes the typed words to `ferry __complete`. The first line of the answer is `files`, `folders`
/// or `words`, and each further line is a candidate, a tab and a description. A script must never let the
/// shell expand a candidate, because other devices choose their own names.
enum CompletionScript: String, CaseIterable {
  case bash, zsh, fish

  var text: String {
    switch self {
    case .bash: Self.forBash
    case .zsh: Self.forZsh
    case .fish: Self.forFish
    }
  }

  private static let forBash: String = #"""
    # Completion of ferry(1) for bash.
    _ferry() {
      local words kind word typed
      # Not COMP_WORDS, which is also split at "=", ":" and "@".
      # shellcheck disable=SC2162
      IFS=$' \t' read -a words <<<"${COMP_LINE:0:COMP_POINT}_"
      words[-1]=${words[-1]%_}
      words[-1]=${words[-1]#[\"\']}
      # shellcheck disable=SC2162
      IFS= read typed <<<"$2"
      COMPREPLY=()
      {
        read -r kind
        case $kind in
          files) compopt -o default 2>/dev/null ;;
          folders) compopt -o dirnames 2>/dev/null ;;
        esac
        while IFS=$'\t' read -r word _; do
          # Bash replaces only what follows the last of those three characters.
          word=${word:${#words[-1]}-${#typed}}
          [[ ${COMP_WORDS[COMP_CWORD]} == [\"\']* && $word != *[\"\'\$\`\\!]* ]] || printf -v word %q "$word"
          COMPREPLY+=("$word")
        done
      } < <("${words[0]/#\~/$HOME}" __complete -- "${words[@]:1}" 2>/dev/null)
    }
    complete -F _ferry ferry
    """#

  private static let forZsh: String = #"""
    #compdef ferry
    _ferry() {
      local -a lines candidates
      local line
      lines=("${(@f)$("${words[1]/#\~/$HOME}" __complete -- "${(@Q)words[2,CURRENT-1]}" "${(Q)PREFIX}" 2>/dev/null)}")
      case $lines[1] in
        files) compset -P 1 '--*='; _files ;;
        folders) compset -P 1 '--*='; _files -/ ;;
        *)
          for line in "${(@)lines[2,-1]}"; do
            candidates+=("${${${line%%$'\t'*}//\\/\\\\}//:/\\:}:${line#*$'\t'}")
          done
          _describe ferry candidates -M 'm:{a-zA-Z}={A-Za-z}'
          ;;
      esac
    }
    if [[ $funcstack[1] == _ferry ]]; then _ferry "$@"; else compdef _ferry ferry; fi
    """#

  private static let forFish: String = #"""
    # Completion of ferry(1) for fish.
    function __ferry_complete
        set -l words (commandline -opc)
        set -l typed (commandline -ct)
        set -l plain (string unescape -- "$typed")
        set -l program (string replace -r '^~' $HOME -- $words[1])
        set -e words[1]
        set -l lines ($program __complete -- $words "$plain" 2>/dev/null)
        switch "$lines[1]"
            case files
                complete -C "__ferry_any_file $typed"
            case folders
                __fish_complete_directories "$typed" ''
            case words
                string join \n -- $lines[2..-1]
        end
    end
    complete -c ferry -f -a '(__ferry_complete)'
    """#
}
