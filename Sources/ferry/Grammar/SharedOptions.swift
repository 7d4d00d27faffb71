import FerryHome
import FerryKit

/// The options that more than one command takes.
extension Option {
  static let help = Option("help", nil, "Show help.", letter: "h")
  static let version = Option("version", nil, "Show the version.", letter: "V")
  static let json = Option("json", nil, "Print one JSON object a line on standard output.")
  static let quiet = Option("quiet", nil, "Print only results, warnings and errors.", letter: "q")
  static let verbose = Option("verbose", nil, "Also print what happens in between.", letter: "v")

  /// The options that every command takes.
  static let common: [Option] = [
    Option(
      "home", "DIR", "Keep the folders, configuration and state in DIR.", completion: .folders,
      isSetting: true),
    Option("config", "FILE", "Read this configuration file.", completion: .files, isSetting: true),
    Option("name", "NAME", "The name other devices see (default: the host name).", isSetting: true),
    Option(
      "interface", "NAME", "Discover and listen only on this interface. Repeatable.", completion: .interfaces,
      repetition: .adds, isSetting: true),
    json, quiet, verbose, help, version,
  ]

  static let accept = Option(
    "accept", oneOf: Settings.Acceptance.self,
    "What an unpaired device gets: a question (default), a refusal, or acceptance.")

  static let timeout = Option(
    "timeout", "SECONDS", "Fail after this long without a reachable device (default: 30).", isSetting: true
  )

  static let limit = Option(
    "limit", "RATE", "Send at most this many bytes a second, as in 5M or 500k.", isSetting: true)

  static let exclude = Option(
    "exclude", "PATTERN",
    "Leave out this name or path at any depth; a leading / anchors it. Quote wildcards. Repeatable.",
    repetition: .adds, isSetting: true)

  static let relay = Option(
    "relay", nil, "Let the receivers of one send pass it to each other (default; --no-relay not to).",
    isSetting: true)

  static let links = Option(
    "links", oneOf: Settings.Links.self, "Use every local link to a device (default), or only the fastest.")

  /// The options of every command that sends.
  static let sending: [Option] = [
    exclude, limit, links, relay,
    Option(
      "compress", oneOf: Settings.Codec.self, "Compression. The default, auto, uses it when it saves time."),
  ]
}
