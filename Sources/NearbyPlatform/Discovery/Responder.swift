/// The owner of the current Avahi back end and of all announcements and browsers, for `ServiceDiscovery`.
///
/// It uses the system daemon if one runs, and otherwise the embedded responder. When the back end must be
/// replaced, it moves every announcement and browser to the new back end.
///
/// Invariant behind `@unchecked Sendable`: only the `AvahiLoop` thread accesses it, except for `kind`, which
/// has its own lock.
final class Responder: @unchecked Sendable {
  let kind = Locked<ServiceDiscovery.BackEnd>(.embedded)
  private let loop: AvahiLoop
  private let interfaces: [String]
  /// The random host name for the embedded responder, which reveals nothing about the machine.
  private let hostName: String = "ferry-" + hexadecimal((0..<8).map { _ in UInt8.random(in: 0...255) })
  private var addresses: [InterfaceAddress] = []
  private var backEnd: (any AvahiBackEnd)?
  private var announcements: [Announcement] = []
  private var serviceBrowsers: [ServiceBrowser] = []
  private var restartTimer: AvahiLoop.Timer?
  private var retryDelay: Duration = DiscoveryLimits.reconnectDelay
  /// Whether a failure has scheduled a restart. The browsers that fail together then count as one failure.
  private var isRetryDue: Bool = false
  private var lastFailure: ContinuousClock.Instant?

  init(on loop: AvahiLoop, interfaces: [String]) {
    self.loop = loop
    self.interfaces = interfaces
  }

  func start() throws {
    restartTimer = AvahiLoop.Timer(on: loop) { [unowned self] in restart() }
    _ = try connect()
  }

  func stop() {
    disconnect()
    announcements = []
    serviceBrowsers = []
    restartTimer = nil
  }

  func add(_ announcement: Announcement) throws {
    // The announcement may be for a link that came up too recently for the observer to have reported it.
    refreshAddresses()
    do {
      if let backEnd { try announcement.start(with: backEnd, at: addresses, on: loop) }
    } catch {
      announcement.stop()
      throw error
    }
    announcements.append(announcement)
  }

  func remove(_ announcement: Announcement) {
    announcement.stop()
    announcements.removeAll { $0 === announcement }
  }

  func add(_ serviceBrowser: ServiceBrowser) throws {
    serviceBrowser.onFailure = { [unowned self] in restartAfterFailure() }
    if let backEnd { try serviceBrowser.start(with: backEnd, on: loop) }
    serviceBrowsers.append(serviceBrowser)
  }

  func remove(_ serviceBrowser: ServiceBrowser) {
    serviceBrowser.stop()
    serviceBrowsers.removeAll { $0 === serviceBrowser }
  }

  /// Schedules the replacement of the back end, after which every service is announced and queried again.
  func restartSoon() { restartTimer?.fire(after: DiscoveryLimits.changeDelay) }

  /// Reads the machine's addresses. If they have changed, updates the announcements or replaces the back end.
  func refreshAddresses() {
    let current: [InterfaceAddress] = InterfaceAddress.current(on: interfaces)
    guard current != addresses else { return }
    addresses = current
    guard backEnd?.suits(current) == true else {
      restart()
      return
    }
    for announcement in announcements { announcement.follow(current) }
  }

  /// Starts a back end and makes it the current back end. The system daemon is tried first.
  private func connect() throws -> any AvahiBackEnd {
    addresses = InterfaceAddress.current(on: interfaces)
    let daemon = AvahiDaemon(on: loop, confinedTo: interfaces.isEmpty ? nil : addresses) {
      [unowned self] in restartTimer?.fire(after: DiscoveryLimits.reconnectDelay)
    }
    let chosen: any AvahiBackEnd =
      try daemon ?? EmbeddedAvahi(on: loop, hostName: hostName, interfaces: interfaces)
    kind.withLock { $0 = chosen.kind }
    backEnd = chosen
    return chosen
  }

  private func disconnect() {
    for announcement in announcements { announcement.stop() }
    for serviceBrowser in serviceBrowsers { serviceBrowser.stop() }
    backEnd?.close()
    backEnd = nil
  }

  /// Replaces the back end. On failure, reports the error to every browser and tries again later.
  private func restart() {
    isRetryDue = false
    disconnect()
    do {
      let backEnd: any AvahiBackEnd = try connect()
      for serviceBrowser in serviceBrowsers { try serviceBrowser.start(with: backEnd, on: loop) }
      for announcement in announcements { try announcement.start(with: backEnd, at: addresses, on: loop) }
    } catch {
      for serviceBrowser in serviceBrowsers { serviceBrowser.report(.failed("\(error)")) }
      restartAfterFailure()
    }
  }

  /// Schedules a restart, with a delay that doubles while failures keep coming. A restart that succeeds does
  /// not reset the delay, because a browser reports its failure only afterwards.
  private func restartAfterFailure() {
    guard !exchange(&isRetryDue, with: true) else { return }
    let isRepeated: Bool = lastFailure.map { .now - $0 < DiscoveryLimits.longestReconnectDelay * 2 } ?? false
    retryDelay =
      isRepeated ? min(retryDelay * 2, DiscoveryLimits.longestReconnectDelay) : DiscoveryLimits.reconnectDelay
    lastFailure = .now
    restartTimer?.fire(after: retryDelay)
  }
}
