import CNearbyAvahi
import Glibc

/// An instance on one interface over one IP version: the unit in which Avahi reports.
struct SightingKey: Hashable {
  /// A C string, as it came from the network.
  let name: [CChar]
  let interface: AvahiIfIndex
  let transport: AvahiProtocol

  init?(_ name: AvahiName, _ interface: AvahiIfIndex, _ transport: AvahiProtocol) {
    guard let name, interface > 0 else { return nil }
    self.name = Array(UnsafeBufferPointer(start: name, count: strlen(name) + 1))
    self.interface = interface
    self.transport = transport
  }

  var instance: String { String(decoding: name.dropLast().map(UInt8.init(bitPattern:)), as: UTF8.self) }
}

/// Browses for one service type on whichever back end is current.
///
/// Each instance keeps its resolver. That is how changed records are heard, and how a publisher that died
/// without a goodbye is noticed: its address record lasts two minutes, its name more than an hour.
///
/// Invariant behind `@unchecked Sendable`: after `init`, only the loop's thread touches it.
final class ServiceBrowser: @unchecked Sendable {
  private final class Sighting {
    let key: SightingKey
    unowned let serviceBrowser: ServiceBrowser
    var resolver: OpaquePointer?

    init(_ key: SightingKey, by serviceBrowser: ServiceBrowser) {
      self.key = key
      self.serviceBrowser = serviceBrowser
    }
  }

  let report: (BrowseEvent) -> Void
  private let type: String
  private var backEnd: (any AvahiBackEnd)?
  private var browsers: [OpaquePointer] = []
  private var sightings: [SightingKey: Sighting] = [:]
  private var reported: Set<SightingKey> = []
  /// Reported before the last restart, and not heard since.
  private var unconfirmed: Set<SightingKey> = []
  private var rediscovery: AvahiLoop.Timer?

  init(type: String, report: @escaping (BrowseEvent) -> Void) {
    self.type = type
    self.report = report
  }

  func start(with backEnd: any AvahiBackEnd, on loop: AvahiLoop) throws(DiscoveryError) {
    self.backEnd = backEnd
    unconfirmed = reported
    if !unconfirmed.isEmpty {
      rediscovery = AvahiLoop.Timer(on: loop) { [unowned self] in unconfirmed.forEach(reportRemoved) }
      rediscovery?.fire(after: DiscoveryLimits.rediscoveryTime)
    }
    let callback: AvahiServiceBrowserCallback = { _, interface, transport, event, name, _, _, _, context in
      (avahiObject(from: context) as ServiceBrowser?)?.handle(event, SightingKey(name, interface, transport))
    }
    guard let made = backEnd.makeBrowsers(type: type, callback: callback, context: avahiContext(of: self))
    else { throw Avahi.failure(backEnd.lastError, "look for peers") }
    browsers = made
  }

  func stop() {
    for key in sightings.keys { forget(key) }
    for browser in browsers { backEnd?.freeBrowser(browser) }
    browsers = []
    rediscovery = nil
    backEnd = nil
  }

  private func handle(_ event: AvahiBrowserEvent, _ key: SightingKey?) {
    if event == AVAHI_BROWSER_FAILURE, let backEnd {
      report(.failed(Avahi.failure(backEnd.lastError, "look for peers").description))
    } else if event == AVAHI_BROWSER_NEW, let key {
      follow(key)
    } else if event == AVAHI_BROWSER_REMOVE, let key {
      forget(key)
      reportRemoved(key)
    }
  }

  private func follow(_ key: SightingKey) {
    guard sightings[key] == nil else { return }
    if sightings.count >= DiscoveryLimits.sightings {
      // Names left behind by dead publishers give way to new ones.
      guard let silent = sightings.keys.first(where: { !reported.contains($0) }) else { return }
      forget(silent)
    }
    let sighting = Sighting(key, by: self)
    let callback: AvahiServiceResolverCallback = { _, _, _, _, _, _, _, _, address, port, text, _, context in
      guard let sighting: Sighting = avahiObject(from: context) else { return }
      guard let address else { return sighting.serviceBrowser.reportRemoved(sighting.key) }
      sighting.serviceBrowser.reportResolved(sighting.key, at: address, port: port, text: text)
    }
    sighting.resolver = backEnd?.makeResolver(
      for: key, type: type, callback: callback, context: avahiContext(of: sighting))
    if sighting.resolver != nil { sightings[key] = sighting }
  }

  private func forget(_ key: SightingKey) {
    if let resolver = sightings[key]?.resolver { backEnd?.freeResolver(resolver) }
    sightings[key] = nil
  }

  private func reportResolved(
    _ key: SightingKey, at address: UnsafePointer<AvahiAddress>, port: UInt16, text: AvahiText
  ) {
    guard let host = InterfaceAddress(address.pointee, on: key.interface).host else { return }
    reported.insert(key)
    unconfirmed.remove(key)
    let service = ResolvedService(
      instance: key.instance, interface: UInt32(key.interface), isIPv6Transport: key.transport == Avahi.ipv6,
      address: host, port: port,
      text: Avahi.strings(in: text))
    report(.resolved(service))
  }

  private func reportRemoved(_ key: SightingKey) {
    guard reported.remove(key) != nil else { return }
    report(
      .removed(
        instance: key.instance, interface: UInt32(key.interface), isIPv6Transport: key.transport == Avahi.ipv6
      ))
  }
}
