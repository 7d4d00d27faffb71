import FerryHome
import FerryKit

extension TerminalPrompter: WiFiPrompter {
  func confirm(leaving network: String, for device: Device) async -> Bool? {
    guard dialog.isAttended else { return nil }
    return try? await dialog.withKeyboard {
      dialog.screen.write("A transfer with \(device.label) needs a hotspot. The Wi-Fi returns afterwards.\n")
      return try await dialog.choose(
        "Leave \"\(network)\" for it? [y/n] ", among: ["yes": true, "no": false])
    }
  }
}
