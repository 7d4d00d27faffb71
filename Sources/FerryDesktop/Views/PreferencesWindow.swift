import FerryHome
import NearbyPlatform

/// The window in which the user sets this device's name, its inbox, and whether Ferry starts at login.
/// `Application` creates it once, and closing it only hides it.
@MainActor final class PreferencesWindow {
  let widget: Widget
  private let layout = Layout(PackageResources.preferences_ui)
  /// The device's name as the service last reported it. The text field is updated only when this value
  /// changes, so that a new scene does not overwrite what the user is typing.
  private var name: String?

  init(over parent: Widget, commands: Commands, autostart: Autostart) {
    widget = layout["window"]
    widget.set("transient-for", parent)
    let entry: Widget = layout["name"]
    let login: Widget = layout["login"]
    let rename: @MainActor () -> Void = { [weak self] in
      guard let name = self?.name, entry.text("text") != name else { return }
      commands.perform("Could Not Rename") {
        try await commands.change("name", to: SettingValue(entry.text("text")))
      }
    }
    entry.on("apply", rename)
    widget.on("close-request", rename)
    layout["choose"].on("clicked") { [widget] in
      commands.perform("Could Not Change the Folder") {
        let chosen: [LocalPath] = try await choosePaths(
          over: widget, "Save Received Files In", action: "_Select", folders: true, several: false)
        if let folder = chosen.first { try await commands.change("inbox", to: .text(folder.bytes)) }
      }
    }
    login.set("active", autostart.isOn)
    login.on("notify::active") {
      guard login.flag("active") != autostart.isOn else { return }
      commands.perform("Could Not Change the Login Entry") {
        defer { login.set("active", autostart.isOn) }
        try autostart.turn(on: login.flag("active"))
      }
    }
  }

  func show(_ scene: Scene) {
    guard let service = scene.receiver?.service else { return }
    if exchange(&name, with: service.name) != service.name, layout["name"].text("text") != service.name {
      layout["name"].set("text", service.name)
    }
    layout["inbox"].set("subtitle", service.inbox?.description ?? "")
    layout["id"].set("subtitle", service.id)
  }
}
