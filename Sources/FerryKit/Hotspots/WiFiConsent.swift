import FerryHome
import FerryHotspot
import NearbyPlatform

/// A `Prompter` that can also ask whether the Wi-Fi may leave its network.
package protocol WiFiPrompter: Prompter {
  /// Returns the user's answer, or nil if there is none. It must return promptly when it is cancelled.
  func confirm(leaving network: String, for device: Device) async -> Bool?
}

/// Decides whether this device's Wi-Fi may be used for a hotspot with a trusted device, and asks the user if
/// the setting `direct` says so. `Service` has one, and each `HotspotConversation` consults it.
package final class WiFiConsent: Sendable {
  private let home: Home
  private let prompter: (any Prompter)?
  private let notifier: DesktopNotifier
  private let report: @Sendable (Event) -> Void
  private let isGivenInAdvance = Locked(false)
  /// The device of each question that is open.
  private let asking = Locked<[Device]>([])
  private let lastReminders = Locked<[DeviceID: ContinuousClock.Instant]>([:])

  init(
    home: Home, prompter: (any Prompter)?, notifier: DesktopNotifier,
    report: @escaping @Sendable (Event) -> Void
  ) {
    self.home = home
    self.prompter = prompter
    self.notifier = notifier
    self.report = report
  }

  /// Makes this command behave as if `direct` were `auto`, as `--direct` asks.
  package func giveInAdvance() { isGivenInAdvance.withLock { $0 = true } }

  /// Consents for all commands of `home` during the next ten minutes.
  package static func allow(in home: Home) async throws {
    try await onBlockingThreads { try WiFiAllowance(under: home.settings).give() }
  }

  var setting: Settings.Direct { isGivenInAdvance.withLock { $0 } ? .auto : home.settings.direct }

  /// The devices that wait for an answer.
  var waiting: [Device] { asking.withLock { $0 } }

  /// Returns whether the card may leave `network`, or nil if the user gave no answer in time.
  func ask(toLeave network: String, for device: Device) async throws -> Bool? {
    let allowance = WiFiAllowance(under: home.settings)
    if setting == .auto { return true }
    if await onBlockingThreads({ allowance.isInForce }) { return true }
    asking.withLock { $0.append(device) }
    defer { asking.withLock { if let index = $0.firstIndex(of: device) { $0.remove(at: index) } } }
    let prompter = prompter as? any WiFiPrompter
    if prompter?.isAttended != true { remind(of: device, leaving: network) }
    return try await within(HotspotLimits.consentTime) {
      try await race(
        {
          try await allowance.wait()
          return true
        },
        {
          if let answer = await prompter?.confirm(leaving: network, for: device) { return answer }
          try await untilCancelled()
        })
    }
  }

  private func remind(of device: Device, leaving network: String) {
    let isDue: Bool = lastReminders.withLock { reminders in
      if let last = reminders[device.id], .now - last < HotspotLimits.reminderInterval { return false }
      reminders[device.id] = .now
      return true
    }
    guard isDue else { return }
    let notice = Notice.hotspot(with: device, leaving: network)
    report(.warning("\(notice.summary). \(notice.body)"))
    notifier.show(notice)
  }
}
