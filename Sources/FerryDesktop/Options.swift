import FerryHome
import NearbyPlatform

/// The parsed command line of `ferry-desktop`, which `Application` reads. Paths are made absolute at once,
/// because they may be passed to a process that has another working directory.
struct Options {
  static let usage: String = """
    usage: ferry-desktop [--home DIR] [--background] [--] [PATH...]

    Opens Ferry's window. With paths, asks to whom they go.
      --background  Open no window; keep the service running and show notifications.
      --home DIR    Keep everything in DIR, as `ferry --home` does.

    """

  private(set) var isHelp: Bool = false
  private(set) var isBackground: Bool = false
  /// The absolute path of the home from `--home` or `FERRY_HOME`, or nil for the default home.
  private(set) var home: LocalPath?
  /// The items to send, each as an absolute path or a `file://` URI.
  private(set) var paths: [LocalPath] = []

  init(_ arguments: [[UInt8]]) throws(FerryError) {
    home = ThisProcess.environment["FERRY_HOME"].flatMap { $0.isEmpty ? nil : Self.absolute($0) }
    var rest: ArraySlice<[UInt8]> = arguments[...]
    while let word = rest.popFirst() {
      switch String(decoding: word, as: UTF8.self) {
      case "--": paths += exchange(&rest, with: []).map(Self.operand)
      case "--help", "-h": isHelp = true
      case "--background": isBackground = true
      case "--home":
        guard let folder = rest.popFirst(), !folder.isEmpty else {
          throw FerryError(.usage, "--home needs a folder.")
        }
        home = Self.absolute(folder)
      case let text where text.hasPrefix("-"):
        throw FerryError(.usage, "there is no option \(printable(word)). Try --help.")
      default: paths.append(Self.operand(word))
      }
    }
  }

  /// The settings that the command line overrides, in the form that `Configuration` takes.
  var flags: [String: SettingValue] { home.map { ["home": .text($0.bytes)] } ?? [:] }

  /// The GTK application ID. It differs between homes, so that each home has its own instance.
  var applicationID: String { Application.id + (home.map { ".Home\($0.checksum)" } ?? "") }

  private static func operand(_ word: [UInt8]) -> LocalPath {
    word.starts(with: "file://".utf8) ? LocalPath(bytes: word) : absolute(word)
  }

  private static func absolute(_ word: [UInt8]) -> LocalPath {
    let path = LocalPath(bytes: word)
    return path.isAbsolute ? path : ThisProcess.currentDirectory.appending(word)
  }
}
