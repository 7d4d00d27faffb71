import CFerryAdwaita
import FerryDoctor
import FerryHome
import NearbyPlatform

/// The grid of device tiles in `MainWindow` and `RecipientWindow`. When no device is nearby, it runs the
/// checks of `ferry doctor` and shows their findings. At most one such examination runs at a time.
@MainActor final class DeviceGrid {
  /// How long no device must be nearby before the doctor's checks run. Discovery usually finds a device
  /// sooner.
  private static let searchTime: Duration = .seconds(2)

  let widget: Widget
  private let layout = Layout(PackageResources.devices_ui)
  private let commands: Commands
  private let tiles: Rows<DeviceTile>
  private let showsBlocked: Bool
  private var hasNoDeviceNearby: Bool = false
  private var examination: Task<Void, any Error>?

  /// Creates the grid. With `onClick`, it is a picker: a click chooses a device, and blocked devices are left
  /// out.
  init(commands: Commands, onClick: (@MainActor (Device) -> Void)? = nil) {
    widget = layout["devices"]
    self.commands = commands
    showsBlocked = onClick == nil
    tiles = Rows(in: layout["tiles"], as: .flow) { DeviceTile($0, commands: commands, onClick: onClick) }
    layout["again"].on("clicked") { [weak self] in self?.examine(after: .zero) }
  }

  deinit { examination?.cancel() }

  func show(_ scene: Scene) {
    let devices: [Sighting] = scene.devices.filter { showsBlocked || $0.device.standing != .blocked }
    tiles.show(devices.map(DeviceTile.Item.init))
    // A flow box is as wide as a full line, so a shorter line is centred only if the maximum is lowered to
    // it.
    gtk_flow_box_set_max_children_per_line(layout["tiles"].pointer(), guint(max(devices.count, 1)))
    let hasRequests: Bool = showsBlocked && !(scene.offers.isEmpty && scene.pairingRequests.isEmpty)
    layout["empty"].show(if: devices.isEmpty && !hasRequests)
    layout["hint"].show(if: showsBlocked && !devices.isEmpty)
    let hadNoDeviceNearby: Bool = exchange(
      &hasNoDeviceNearby, with: scene.condition == .running && !devices.contains(where: \.isNearby))
    if hasNoDeviceNearby != hadNoDeviceNearby { examine(after: hasNoDeviceNearby ? Self.searchTime : nil) }
  }

  /// Cancels any running examination, and starts the doctor's checks after `delay`. A nil delay only cancels.
  private func examine(after delay: Duration?) {
    examination?.cancel()
    show(findings: nil)
    guard let delay else { return }
    examination = Task { [weak self, flags = commands.supervisor.flags] in
      try await Task.sleep(for: delay)
      let findings = Locked<[Finding]>([])
      _ = try await Doctor { finding in findings.withLock { $0.append(finding) } }.examine(
        flags: flags, peer: nil
      ) { @Sendable _ in [] }
      try Task.checkCancellation()
      self?.show(
        findings: findings.withLock { $0 }.filter {
          $0.verdict == .problem || ($0.verdict == .note && [.discovery, .firewall].contains($0.check))
        })
    }
  }

  /// Shows the doctor's findings. If `findings` is nil, shows that the search for devices is still running.
  private func show(findings: [Finding]?) {
    let verdict: String =
      switch findings?.isEmpty {
      case nil: "Looking for devices on this network…"
      case true?:
        "This computer’s network works. Open Ferry on the other device, and check that it is visible and on the same network."
      case false?: "Something on this computer may be in the way."
      }
    layout["verdict"].set("label", verdict)
    let lines: [String] = (findings ?? []).map { "\($0.summary.asSentence). \($0.remedy ?? "")" }
    layout["findings"].set("label", lines.joined(separator: "\n\n"))
    layout["diagnosis"].show(if: !lines.isEmpty)
  }
}
