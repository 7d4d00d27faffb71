import FerryHome
import FerryKit
import NearbyPlatform

/// The dialogs for pairing with a device, which `Commands` shows. They wait for the other device's user, and
/// then ask this device's user to compare the code. The confirm button is disabled until the code is shown.
@MainActor enum PairingDialog {
  /// Pairs with `device`, and returns it as a trusted device. Throws `CancellationError` if the user cancels.
  static func pair(with device: Device, over window: Widget, through control: ControlClient) async throws
    -> Device
  {
    let layout = Layout(PackageResources.code_ui)
    let dialog = Dialog(
      over: window, "Pair with “\(device.name)”", "Waiting for somebody on that device to choose Pair.",
      action: "Codes _Match", content: layout["box"])
    dialog.allowAction(false)
    return try await race(
      {
        try await control.pair(with: device) { @MainActor code in
          dialog.widget.set(
            "body",
            "Pair only if the other device shows the same code. The two will then accept each other’s files without asking."
          )
          layout["code"].show(text: code)
          dialog.allowAction(true)
          return (try? await dialog.answer.first { @Sendable in $0 }) == true
        }
      },
      { @MainActor in
        if try await dialog.ask() {
          let spinner = Layout(PackageResources.code_ui)
          let code: String = layout["code"].text("label")
          // The code stays on screen, because the other device's user may not have compared it yet.
          spinner["code"].show(text: code)
          try await Dialog(
            over: window, "Pair with “\(device.name)”", "Waiting for the other device to confirm.",
            closeLabel: "_Cancel", content: spinner["box"]
          ).ask()
        }
        throw CancellationError()
      })
  }
}
