import CFerryAdwaita
import FerryDoctor
import FerryHome
import NearbyPlatform

/// The tiles, and when no device is nearby, what the doctor has to say about that.
@MainActor final class DeviceGrid {
  /// Discovery usually answers sooner, and then no examination is needed.
  private static let searchTime: Duration = .seconds(2)

  let widget: Widget
  private let layout = Layout(PackageResources.devices_ui)
  private let commands: Commands
  private let tiles: Rows<DeviceTile>
  private let showsBlocked: Bool
  private var isLonely: Bool = false
  private var examination: Task<Void, any Error>?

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
    // The box takes the width of a full line, and could not centre a shorter one.
    gtk_flow_box_set_max_children_per_line(layout["tiles"].pointer(), guint(max(devices.count, 1)))
    let isAsked: Bool = showsBlocked && !(scene.offers.isEmpty && scene.pairingRequests.isEmpty)
    layout["empty"].show(if: devices.isEmpty && !isAsked)
    layout["hint"].show(if: showsBlocked && !devices.isEmpty)
    let wasLonely: Bool = exchange(
      &isLonely, with: scene.condition == .running && !devices.contains(where: \.isNearby))
    if isLonely != wasLonely { examine(after: isLonely ? Self.searchTime : nil) }
  }

  private func examine(after delay: Duration?) {
    examination?.cancel()
    show(findings: nil)
    guard let delay else { return }
    examination = Task { [weak self, flags = commands.keeper.flags] in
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

  /// Nil while there are none yet.
  private func show(findings: [Finding]?) {
    layout["verdict"].set(
      "label",
      findings == nil
        ? "Looking for devices on this network…"
        : findings?.isEmpty == true
          ? "This computer’s network works. Open Ferry on the other device, and check that it is visible and on the same network."
          : "Something on this computer may be in the way.")
    let lines: [String] = (findings ?? []).map { "\($0.summary.asSentence). \($0.remedy ?? "")" }
    layout["findings"].set("label", lines.joined(separator: "\n\n"))
    layout["diagnosis"].show(if: !lines.isEmpty)
  }
}
