import CFerryAdwaita
import FerryHome
import NearbyPlatform

/// The `.desktop` file in the user's autostart folder that runs `ferry-desktop --background` at login.
/// `PreferencesWindow` turns it on and off. The file's existence is the setting, and each home has its own
/// file.
struct Autostart {
  private let entry: LocalPath
  private let home: LocalPath?

  init(applicationID: String, home: LocalPath?) {
    entry = (LocalPath(taking: g_strdup(g_get_user_config_dir())) ?? "").appending("autostart").appending(
      "\(applicationID).desktop")
    self.home = home
  }

  var isOn: Bool { access(entry.cString, F_OK) == 0 }

  func turn(on: Bool) throws {
    let folder = try Directory(creating: entry.parent)
    guard on else {
      if isOn { try folder.remove(entry.name) }
      return
    }
    let words: [LocalPath] =
      [ServiceLauncher.ownProgram, "--background"] + (home.map { ["--home", $0] } ?? [])
    let file: OpaquePointer = g_key_file_new()
    defer { g_key_file_unref(file) }
    let values: KeyValuePairs<String, String> = [
      "Type": "Application", "Name": "Ferry", "Icon": Application.id,
      "Exec": try words.map(Self.quoted).joined(separator: " "),
    ]
    for (key, value) in values { g_key_file_set_string(file, "Desktop Entry", key, value) }
    try checked { g_key_file_save_to_file(file, entry.cString, $0) }
  }

  /// Quotes one argument of an `Exec` line, as the Desktop Entry Specification requires.
  private static func quoted(_ word: LocalPath) throws(FerryError) -> String {
    guard let text = String(validating: word.bytes, as: UTF8.self) else {
      throw FerryError(.usage, "\(word) is not UTF-8, so a login entry cannot name it.")
    }
    let escaped: [String] = text.unicodeScalars.map { scalar in
      switch scalar {
      case "%": "%%"
      case "\"", "`", "$", "\\": "\\\(scalar)"
      default: "\(scalar)"
      }
    }
    return "\"\(escaped.joined())\""
  }
}
