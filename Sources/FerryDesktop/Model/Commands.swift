import CFerryAdwaita
import FerryHome
import FerryKit
import NearbyPlatform

/// The actions behind the buttons, menus and notifications, which all views share. Each action that is not
/// `async` returns at once, does its work in a task, and shows any failure in a dialog.
@MainActor final class Commands {
  /// The visibility choices in the main menu, which apply to the networks that this machine is on. The raw
  /// values are the action targets in `window.ui`.
  enum VisibilityItem: String {
    case everyone, briefly, trusted, off

    init(showing report: VisibilityReport?) {
      guard let report else {
        self = .off
        return
      }
      let isBrief: Bool = report.networks.contains { $0.level == .everyone && $0.until != nil }
      self = isBrief ? .briefly : VisibilityItem(rawValue: report.level.rawValue) ?? .off
    }
  }

  /// How long the `briefly` choice makes this device visible to everyone.
  private static let briefTime: Duration = .seconds(600)

  let supervisor: ServiceSupervisor
  private let tasks: TaskQueue
  /// Returns the window over which a dialog should appear, presenting the main window if needed.
  private let frontWindow: @MainActor () -> Widget
  let toast: @MainActor (String) -> Void

  init(
    supervisor: ServiceSupervisor, tasks: TaskQueue, frontWindow: @escaping @MainActor () -> Widget,
    toast: @escaping @MainActor (String) -> Void
  ) {
    self.supervisor = supervisor
    self.tasks = tasks
    self.frontWindow = frontWindow
    self.toast = toast
  }

  /// Runs `work` in a task. If it throws, shows the error in a dialog with the heading `failure`, unless the
  /// work was cancelled.
  func perform(_ failure: String, _ work: @escaping @MainActor () async throws -> Void) {
    tasks.add { @MainActor [self] in
      do {
        try await work()
      } catch {
        let error = FerryError(error)
        if error.status != .interrupted {
          _ = try? await Dialog(over: frontWindow(), failure, error.message.asSentence).ask()
        }
      }
    }
  }

  // MARK: Sending

  /// Sends what `content` returns to `device`, pairing first if the device is an unpaired Ferry. `content`
  /// returns nil if the user cancels. `done` is called once the service has taken the send.
  func send(
    to device: Device, _ content: @escaping @MainActor (_ window: Widget) async throws -> Content?,
    then done: @escaping @MainActor () -> Void = {}
  ) {
    perform("Could Not Send") { [self] in
      guard let content = try await content(frontWindow()) else { return }
      let recipient: Device =
        device.needsPairing
        ? try await PairingDialog.pair(with: device, over: frontWindow(), through: supervisor.control)
        : device
      let isNearby: Bool = supervisor.scene.value.devices.contains {
        $0.device.id == device.id && $0.isNearby
      }
      // The settings are read again, because they may have changed since the home was opened.
      let handover: Handover = try await content.handover(
        keepingIn: Configuration(flags: supervisor.flags).settings.sent,
        mustWait: recipient.isTrusted && !isNearby)
      try await supervisor.control.send(handover, to: recipient) { warning in
        self.tasks.add { await self.toast(warning.asSentence) }
      }
      done()
      toast(
        isNearby
          ? "Sending \(content.summary) to \(recipient.name)" : "Queued until \(recipient.name) is back")
    }
  }

  func steer(_ action: SteeringAction, _ selection: QueueSelection) {
    perform("Could Not \(action.verb.asSentence)") { [self] in
      try await supervisor.control.steer(action, selection)
    }
  }

  func cancel(_ job: Job) {
    perform("Could Not Cancel") { [self] in
      if let warning = job.warning {
        let dialog = Dialog(
          over: frontWindow(), "Cancel the Rest?", warning, action: "Cancel _Transfer", isDestructive: true,
          closeLabel: "_Keep Going")
        guard try await dialog.ask() else { return }
      }
      try await supervisor.control.steer(.cancel, job.cancelSelection)
      // The device's pause is lifted with its cancelled queue. Otherwise it would also pause the next send.
      if job.standingPause == job.selection { try await supervisor.control.steer(.resume, job.selection) }
    }
  }

  // MARK: Devices

  /// Accepts `offer`, and everything else that its visitor sends during the same visit.
  func acceptVisit(_ offer: TransferStatus) {
    perform("Could Not Accept") { [self] in try await PageClient(supervisor.home).acceptVisit(offer: offer.id)
    }
  }

  func pair(with device: Device) {
    perform("Could Not Pair") { [self] in
      let paired: Device = try await PairingDialog.pair(
        with: device, over: frontWindow(), through: supervisor.control)
      toast("Paired with \(paired.name)")
    }
  }

  func declinePairing(with device: Device) {
    perform("Could Not Decline") { [self] in try await supervisor.control.declinePairing(with: device) }
  }

  func block(_ device: Device) {
    perform("Could Not Block") { [self] in
      guard
        try await confirm(
          device, "_Block", "Everything that it sends will be refused, and it will no longer be paired.")
      else { return }
      try await supervisor.home.changeDevices { @Sendable in try await $0.block(device) }
    }
  }

  func forget(_ device: Device) {
    perform("Could Not Forget") { [self] in
      guard try await confirm(device, "_Forget", "You will have to pair with it again to send to it.") else {
        return
      }
      try await supervisor.home.changeDevices { @Sendable in try await $0.forget(device.id) }
    }
  }

  /// Asks the user to confirm an action that ends a pairing, and returns true without asking for a device
  /// that is not trusted. Only a pairing is hard to restore, because it takes both users. `verb` starts with
  /// a mnemonic's underscore.
  private func confirm(_ device: Device, _ verb: String, _ consequence: String) async throws -> Bool {
    guard device.isTrusted else { return true }
    return try await Dialog(
      over: frontWindow(), "\(verb.dropFirst()) \(device.name)?", consequence, action: verb,
      isDestructive: true
    ).ask()
  }

  // MARK: Arrivals

  func open(_ path: LocalPath, token: ActivationToken? = nil) {
    perform("Could Not Open") { try await FileOpener.open(path, token: token) }
  }

  func reveal(_ path: LocalPath, token: ActivationToken? = nil) {
    perform("Could Not Show") { try await FileOpener.reveal(path, token: token) }
  }

  func copy(_ text: String) {
    Clipboard.copy(text)
    toast("Copied")
  }

  func copyFromNotification(_ text: String) {
    perform("Could Not Copy") { [self] in
      try await Clipboard.copyFromBackground(text)
      toast("Copied")
    }
  }

  // MARK: Settings

  func setVisibility(_ item: VisibilityItem) {
    perform("Could Not Change Visibility") { [self] in
      // The `hidden` setting is turned off, because it would hide this device again at the next start.
      if item == .everyone || item == .trusted, try Configuration(flags: supervisor.flags).settings.hidden {
        try await save("hidden", as: .flag(false))
      }
      try await supervisor.control.setVisibility(
        Visibility(rawValue: item.rawValue) ?? .everyone, for: item == .briefly ? Self.briefTime : nil)
    }
  }

  /// Writes a setting to the configuration file, and makes the service reload it. If the reload fails, the
  /// old value is restored. It also throws if the running service overrides the setting with a flag.
  func change(_ key: String, to value: SettingValue) async throws {
    if try await save(key, as: value).overridden.contains(key) {
      throw FerryError(
        .usage,
        "it is saved, but the running service was started with its own “\(key)”, which wins until it is restarted."
      )
    }
  }

  /// Writes a setting and returns the service's report of the reload. Restores the old value if the reload
  /// fails.
  @discardableResult
  private func save(_ key: String, as value: SettingValue) async throws -> ReloadReport {
    let before: Settings = try Configuration(flags: supervisor.flags).settings
    try await onBlockingThreads { try ConfigurationEdit(setting: key, to: value).save(in: before) }
    do {
      return try await supervisor.control.reloadSettings()
    } catch {
      let old: SettingValue = Setting.all.first { $0.key == key }?.value(before) ?? .null
      try? await onBlockingThreads { try ConfigurationEdit(setting: key, to: old).save(in: before) }
      throw error
    }
  }
}

extension Device {
  var needsPairing: Bool { id.abilities.pairs && standing == .stranger }
  /// Whether the user can block this device. A block applies to a key, so a device without one cannot be
  /// blocked.
  var canBeBlocked: Bool { id.abilities.hasKey && standing != .blocked }
}
