/// Chooses the back end, and moves every announcement and browser to a new one when it must be replaced.
///
/// Invariant behind `@unchecked Sendable`: but for `kind`, only the loop's thread touches it.
final class Responder: @unchecked Sendable {
  let kind = Locked<ServiceDiscovery.BackEnd>(.embedded)
  private let loop: AvahiLoop
  private let interfaces: [String]
  private let hostName: String = "ferry-" + hexadecimal((0..<8).map { _ in UInt8.random(in: 0...255) })
  private var addresses: [InterfaceAddress] = []
  private var backEnd: (any AvahiBackEnd)?
  private var announcements: [Announcement] = []
  private var serviceBrowsers: [ServiceBrowser] = []
  private var restarting: AvahiLoop.Timer?
  private var retryDelay: Duration = DiscoveryLimits.reconnectDelay
  private var addressWatch: AvahiLoop.Watch?

  init(on loop: AvahiLoop, interfaces: [String]) {
    self.loop = loop
    self.interfaces = interfaces
  }

  func start() throws {
    restarting = AvahiLoop.Timer(on: loop) { [unowned self] in restart() }
    let settling = AvahiLoop.Timer(on: loop) { [unowned self] in followAddresses() }
    addressWatch = AvahiLoop.Watch(try NetworkWatch.subscribe(), on: loop) {
      settling.fire(after: DiscoveryLimits.changeDelay)
    }
    _ = try connect()
  }

  func stop() {
    disconnect()
    announcements = []
    serviceBrowsers = []
    restarting = nil
    addressWatch = nil
  }

  func add(_ announcement: Announcement) throws {
    // It may be for a link that has only just come up.
    followAddresses()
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
    if let backEnd { try serviceBrowser.start(with: backEnd, on: loop) }
    serviceBrowsers.append(serviceBrowser)
  }

  func remove(_ serviceBrowser: ServiceBrowser) {
    serviceBrowser.stop()
    serviceBrowsers.removeAll { $0 === serviceBrowser }
  }

  func restartSoon() { restarting?.fire(after: DiscoveryLimits.changeDelay) }

  private func connect() throws -> any AvahiBackEnd {
    addresses = InterfaceAddress.current(on: interfaces)
    let daemon = AvahiDaemon(on: loop, confinedTo: interfaces.isEmpty ? nil : addresses) {
      [unowned self] in restarting?.fire(after: DiscoveryLimits.reconnectDelay)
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

  private func restart() {
    disconnect()
    do {
      let backEnd: any AvahiBackEnd = try connect()
      for serviceBrowser in serviceBrowsers { try serviceBrowser.start(with: backEnd, on: loop) }
      for announcement in announcements { try announcement.start(with: backEnd, at: addresses, on: loop) }
      retryDelay = DiscoveryLimits.reconnectDelay
    } catch {
      for serviceBrowser in serviceBrowsers { serviceBrowser.report(.failed("\(error)")) }
      restarting?.fire(after: retryDelay)
      retryDelay = min(retryDelay * 2, DiscoveryLimits.longestReconnectDelay)
    }
  }

  private func followAddresses() {
    let current: [InterfaceAddress] = InterfaceAddress.current(on: interfaces)
    guard current != addresses else { return }
    addresses = current
    guard backEnd?.suits(current) == true else { return restart() }
    for announcement in announcements { announcement.follow(current) }
  }
}
