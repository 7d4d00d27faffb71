import CFerryAdwaita
import FerryHome
import FerryKit
import NearbyPlatform

/// What buttons, menus and notifications do. Each returns at once, and shows its failure in a dialog.
@MainActor final class Commands {
  /// The items of the main menu, which are for the networks that the machine is on.
  enum VisibilityItem: String {
    case everyone, briefly, trusted, off

    init(showing report: VisibilityReport?) {
      let isBrief: Bool = report?.networks.contains { $0.level == .everyone && $0.until != nil } == true
      self = isBrief ? .briefly : report.flatMap { VisibilityItem(rawValue: $0.level.rawValue) } ?? .off
    }
  }

  private static let briefTime: Duration = .seconds(600)

  let keeper: ServiceKeeper
  private let tasks: TaskQueue
  /// Brings up the window that a dialog should lie over.
  private let frontWindow: @MainActor () -> Widget
  private let toast: @MainActor (String) -> Void

  init(
    keeper: ServiceKeeper, tasks: TaskQueue, frontWindow: @escaping @MainActor () -> Widget,
    toast: @escaping @MainActor (String) -> Void
  ) {
    self.keeper = keeper
    self.tasks = tasks
    self.frontWindow = frontWindow
    self.toast = toast
  }

  func attempt(_ failure: String, _ work: @escaping @MainActor () async throws -> Void) {
    tasks.add { @MainActor [self] in
      do { try await work() } catch {
        let error = FerryError(error)
        if error.status != .interrupted {
          _ = try? await Dialog(over: frontWindow(), failure, error.message.asSentence).ask()
        }
      }
    }
  }

  // MARK: Sending

  /// `content` returns nil if the user thinks better of it. An unpaired Ferry is paired with first.
  func send(
    to device: Device, _ content: @escaping @MainActor (_ window: Widget) async throws -> Content?,
    then done: @escaping @MainActor () -> Void = {}
  ) {
    attempt("Could Not Send") { [self] in
      guard let content = try await content(frontWindow()) else { return }
      let recipient: Device =
        device.needsPairing
        ? try await PairingDialog.pair(with: device, over: frontWindow(), through: keeper.control) : device
      let isNearby: Bool = keeper.scene.value.devices.contains { $0.device.id == device.id && $0.isNearby }
      // The service's settings may have changed since the home was opened.
      let handover: Handover = try await content.handover(
        keepingIn: Configuration(flags: keeper.flags).settings.sent,
        mustWait: recipient.isTrusted && !isNearby)
      try await keeper.control.send(handover, to: recipient) { warning in
        self.tasks.add { await self.toast(warning.asSentence) }
      }
      done()
      toast(
        isNearby
          ? "Sending \(content.summary) to \(recipient.name)" : "Queued until \(recipient.name) is back")
    }
  }

  func steer(_ action: SteeringAction, _ selection: QueueSelection) {
    attempt("Could Not \(action.verb.asSentence)") { [self] in
      try await keeper.control.steer(action, selection)
    }
  }

  func cancel(_ job: Job) {
    attempt("Could Not Cancel") { [self] in
      if let warning = job.warning {
        let dialog = Dialog(
          over: frontWindow(), "Cancel the Rest?", warning, action: "Cancel _Transfer", isDestructive: true,
          dismissal: "_Keep Going")
        guard try await dialog.ask() else { return }
      }
      try await keeper.control.steer(.cancel, job.cancelled)
      // Or the pause of this queue would hold the next one.
      if job.hold == job.selection { try await keeper.control.steer(.resume, job.selection) }
    }
  }

  // MARK: Devices

  func acceptVisit(_ offer: TransferStatus) {
    attempt("Could Not Accept") { [self] in try await PageClient(keeper.home).acceptVisit(offer: offer.id) }
  }

  func pair(with device: Device) {
    attempt("Could Not Pair") { [self] in
      toast(
        "Paired with \(try await PairingDialog.pair(with: device, over: frontWindow(), through: keeper.control).name)"
      )
    }
  }

  func declinePairing(with device: Device) {
    attempt("Could Not Decline") { [self] in try await keeper.control.declinePairing(with: device) }
  }

  func block(_ device: Device) {
    attempt("Could Not Block") { [self] in
      guard
        try await confirm(
          device, "_Block", "Everything that it sends will be refused, and it will no longer be paired.")
      else { return }
      try await keeper.home.changeDevices { @Sendable in try await $0.block(device) }
    }
  }

  func forget(_ device: Device) {
    attempt("Could Not Forget") { [self] in
      guard try await confirm(device, "_Forget", "You will have to pair with it again to send to it.") else {
        return
      }
      try await keeper.home.changeDevices { @Sendable in try await $0.forget(device.id) }
    }
  }

  /// Only a pairing takes two people to make again.
  private func confirm(_ device: Device, _ verb: String, _ consequence: String) async throws -> Bool {
    guard device.isTrusted else { return true }
    return try await Dialog(
      over: frontWindow(), "\(verb.dropFirst()) \(device.name)?", consequence, action: verb,
      isDestructive: true
    ).ask()
  }

  // MARK: Arrivals

  func open(_ path: LocalPath) { attempt("Could Not Open") { try await FileOpener.open(path) } }
  func reveal(_ path: LocalPath) { attempt("Could Not Show") { try await FileOpener.reveal(path) } }

  func copy(_ text: String) {
    gdk_clipboard_set_text(gdk_display_get_clipboard(gdk_display_get_default()), text)
    toast("Copied")
  }

  // MARK: Settings

  func setVisibility(_ item: VisibilityItem) {
    attempt("Could Not Change Visibility") { [self] in
      // The setting would hide the device again at the next start.
      if item == .everyone || item == .trusted, try Configuration(flags: keeper.flags).settings.hidden {
        try await save("hidden", as: .flag(false))
      }
      try await keeper.control.setVisibility(
        Visibility(rawValue: item.rawValue) ?? .everyone, for: item == .briefly ? Self.briefTime : nil)
    }
  }

  /// Writes a setting to the configuration file, and has the service take it up. If it cannot, the old value returns.
  func change(_ key: String, to value: SettingValue) async throws {
    if try await save(key, as: value).overridden.contains(key) {
      throw FerryError(
        .usage,
        "it is saved, but the running service was started with its own “\(key)”, which wins until it is restarted."
      )
    }
  }

  @discardableResult
  private func save(_ key: String, as value: SettingValue) async throws -> ReloadReport {
    let before: Settings = try Configuration(flags: keeper.flags).settings
    try await onBlockingThreads { try ConfigurationEdit(setting: key, to: value).save(in: before) }
    do {
      return try await keeper.control.reloadSettings()
    } catch {
      let old: SettingValue = Setting.all.first { $0.key == key }?.value(before) ?? .null
      try? await onBlockingThreads { try ConfigurationEdit(setting: key, to: old).save(in: before) }
      throw error
    }
  }
}

extension Device {
  var needsPairing: Bool { id.abilities.pairs && standing == .stranger }
  /// Only a key can be blocked.
  var canBeBlocked: Bool { id.abilities.hasKey && standing != .blocked }
}
