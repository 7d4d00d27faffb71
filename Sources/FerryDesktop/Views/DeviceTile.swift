import CFerryAdwaita
import FerryHome
import NearbyPlatform

/// The tile of one device in a `DeviceGrid`. The user can drop content on it to send, or click it for the
/// device's menu. If `onClick` is given, a click calls that instead, and the tile has no menu and accepts no
/// drops.
@MainActor final class DeviceTile: Row {
  struct Item: Identifiable, Equatable {
    let sighting: Sighting

    var id: DeviceID { sighting.device.id }
  }

  let widget: Widget
  private let layout = Layout(PackageResources.tile_ui)
  private let commands: Commands
  private var device: Device
  private let menu: Widget
  private let button: Widget

  init(_ item: Item, commands: Commands, onClick: (@MainActor (Device) -> Void)? = nil) {
    widget = layout["tile"]
    menu = layout["menu"]
    device = item.sighting.device
    self.commands = commands
    button = layout["button"]
    button.on("clicked") { [weak self] in
      guard let self else { return }
      if let onClick { onClick(device) } else { openMenu() }
    }
    guard onClick == nil else { return }
    addActions()
    button.acceptDrops { [weak self] source in self?.send { _ in try await source.read() } }
  }

  func show(_ item: Item) {
    device = item.sighting.device
    let status: String =
      switch (device.standing, device.id.kind) {
      case (.blocked, _): "Blocked"
      case (.trusted, _): item.sighting.isNearby ? "Nearby" : "Away"
      case (.stranger, .native): "Not paired\n\(device.id.short)"
      case (.stranger, .localsend): "LocalSend\n\(device.id.short)"
      case (.stranger, .anonymous): "On the phone page"
      }
    layout["name"].set("label", device.name)
    layout["status"].set("label", status)
    layout["name"].set("tooltip-text", device.name)
    button.setAccessibleLabel("\(device.name), \(status.prefix { $0 != "\n" })")
    // Only a trusted device gets initials and a colour. A stranger chooses its own name, and could otherwise
    // imitate a trusted device's avatar.
    let avatar: Widget = layout["avatar"]
    avatar.set("text", device.isTrusted ? device.name : "")
    avatar.set("show-initials", device.isTrusted)
    let kindIcon: String = device.id.kind == .native ? "computer-symbolic" : "phone-symbolic"
    avatar.set("icon-name", device.standing == .blocked ? "action-unavailable-symbolic" : kindIcon)
    avatar.style("stranger", if: !device.isTrusted)
    avatar.style("away", if: !item.sighting.isNearby || device.standing == .blocked)
  }

  private func send(_ content: @escaping @MainActor (Widget) async throws -> Content?) {
    commands.send(to: device, content)
  }

  private func addActions() {
    let group = Object(taking: g_simple_action_group_new())
    for (name, folders) in [("files", false), ("folders", true)] {
      group.addAction(name) { [weak self] in
        self?.send { window in
          let paths: [LocalPath] = try await choosePaths(
            over: window, folders ? "Send Folders" : "Send Files", action: "_Send", folders: folders)
          return paths.isEmpty ? nil : .paths(paths)
        }
      }
    }
    group.addAction("text") { [weak self] in self?.send(Self.askForText) }
    group.addAction("paste") { [weak self] in self?.send { _ in try await Clipboard.source.read() } }
    group.addAction("pair") { [weak self] in if let self { commands.pair(with: device) } }
    group.addAction("block") { [weak self] in if let self { commands.block(device) } }
    group.addAction("forget") { [weak self] in if let self { commands.forget(device) } }
    gtk_widget_insert_action_group(widget.pointer(), "device", group.pointer())
  }

  private func openMenu() {
    let sending: [(String, String)] = [
      ("Send _Files…", "files"), ("Send F_olders…", "folders"), ("Send _Text…", "text"), ("_Paste", "paste"),
    ]
    let standing: [(String, String)?] = [
      device.needsPairing ? ("P_air…", "pair") : nil, device.isTrusted ? ("For_get…", "forget") : nil,
      device.canBeBlocked ? (device.isTrusted ? "_Block…" : "_Block", "block") : nil,
      device.standing == .blocked ? ("_Unblock", "forget") : nil,
    ]
    let model = Object(taking: g_menu_new())
    for items in [device.standing == .blocked ? [] : sending, standing.compactMap({ $0 })] {
      let section = Object(taking: g_menu_new())
      for (label, action) in items { g_menu_append(section.pointer(), label, "device.\(action)") }
      g_menu_append_section(model.pointer(), nil, section.pointer())
    }
    menu.set("menu-model", model)
    gtk_popover_popup(menu.pointer())
  }

  /// Shows a dialog in which the user writes a text to send. Returns nil if the user cancels.
  private static func askForText(over window: Widget) async throws -> Content? {
    let layout = Layout(PackageResources.text_ui)
    let buffer: Object = layout["buffer"]
    let dialog = Dialog(over: window, "Send Text", "", action: "_Send", content: layout["editor"])
    dialog.allowAction(false)
    dialog.widget.set("focus-widget", layout["text"])
    let text = Watched<String>("")
    buffer.on("changed") { [weak buffer] in text.set(buffer?.text("text") ?? "") }
    defer { withExtendedLifetime(buffer) {} }
    let isConfirmed: Bool = try await alongside { @MainActor in
      for await isEmpty in text.changes(of: \.isEmpty) { dialog.allowAction(!isEmpty) }
    } do: { @Sendable in
      try await dialog.ask()
    }
    return isConfirmed ? .text(text.value) : nil
  }
}
