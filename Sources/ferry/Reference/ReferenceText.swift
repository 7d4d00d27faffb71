import FerryHome
import FerryKit

/// The version, and the text for `--help` and the manual page that belongs to no single command.
enum ReferenceText {
  static let version: String = "0.3.0"
  static let releaseDate: String = "2026-12-25"
  static let tagline: String = "send files to nearby devices"

  static let description: String = """
    Ferry moves files and folders between devices on one network, encrypted and with no server. \
    A transfer that is cut off goes on by itself, and a file appears in the inbox only when it is whole.
    """

  static let peers: String = """
    PEER is a name, an ID, HOST[:PORT], ID@HOST[:PORT] or localsend:ALIAS_OR_HOST. A full ID pins the key. \
    A name or an address must lead to a trusted key, or be confirmed by code on a terminal. Wherever several \
    devices make sense, it may also be a group from `ferry group`, or "all" for every trusted device.
    """

  static let optionRules: String = """
    Options may stand before or after operands, as --flag value or --flag=value; -- ends them. \
    Flags override the environment, which overrides the configuration file.
    """

  static let exitStatuses: [(status: ExitStatus, meaning: String)] = [
    (.done, "Done, or a service stopped by SIGTERM."), (.failed, "Failed."),
    (.usage, "The command line or the configuration is wrong."),
    (.unreachable, "The device was not found or not reached."), (.refused, "Declined, or not trusted."),
    (.partial, "Delivered in part."), (.interrupted, "Interrupted. Run the command again to resume."),
  ]

  /// The environment variables that the manual page lists, each with its meaning.
  static let variables: [(String, String)] = [
    ("FERRY_HOME, FERRY_CONFIG", "The same as --home and --config."),
    (
      "FERRY_KEY", "Any key of the configuration file, in capitals with underscores, as in FERRY_ON_CONFLICT."
    ),
    ("NO_COLOR", "Turns colour off."),
    ("XDG_CONFIG_HOME, XDG_STATE_HOME", "Where the configuration and the state are, without --home."),
  ]

  /// The files and folders that the manual page lists, each with its purpose.
  static let files: [(String, String)] = [
    ("~/Ferry/Inbox, ~/Ferry/Outbox, ~/Ferry/Sent", "What arrived, what is to go, and what has gone."),
    ("~/.config/ferry/config.json", "The configuration. `ferry config` prints every key."),
    ("~/.local/state/ferry", "This device's key, the known devices, the queue and the history."),
  ]
}
