import CNearbyAvahi

/// Browses for one service type, and reports each instance that is resolved or removed. `Responder` starts it
/// on the current back end, and again whenever the back end is replaced.
///
/// Each instance's resolver stays open, so that changed records are reported. The resolver also detects a
/// publisher that died without withdrawing its service: the address record expires after two minutes, whereas
/// the name lasts more than an hour.
///
/// Invariant behind `@unchecked Sendable`: after `init`, only the `AvahiLoop` thread accesses it.
final class ServiceBrowser: @unchecked Sendable {
  /// A service instance that the browser has found, and the context of its resolver's callback.
  private final class TrackedInstance {
    let key: InstanceKey
    unowned let serviceBrowser: ServiceBrowser
    var resolver: OpaquePointer?

    init(_ key: InstanceKey, by serviceBrowser: ServiceBrowser) {
      self.key = key
      self.serviceBrowser = serviceBrowser
    }
  }

  let report: (BrowseEvent) -> Void
  /// Called when Avahi has given up on browsing, which then stays dead until the browser is started again.
  var onFailure: () -> Void = {}
  private let type: String
  private var backEnd: (any AvahiBackEnd)?
  private var browsers: [OpaquePointer] = []
  private var instances: [InstanceKey: TrackedInstance] = [:]
  /// The instances that were reported as resolved and have not been reported as removed since.
  private var reported: Set<InstanceKey> = []
  /// The instances that were reported before the back end last restarted and have not been resolved since.
  private var unconfirmed: Set<InstanceKey> = []
  /// The timer that reports the instances still in `unconfirmed` as removed, some time after a restart.
  private var rediscoveryTimer: AvahiLoop.Timer?

  init(type: String, report: @escaping (BrowseEvent) -> Void) {
    self.type = type
    self.report = report
  }

  func start(with backEnd: any AvahiBackEnd, on loop: AvahiLoop) throws(DiscoveryError) {
    self.backEnd = backEnd
    unconfirmed = reported
    if !unconfirmed.isEmpty {
      rediscoveryTimer = AvahiLoop.Timer(on: loop) { [unowned self] in unconfirmed.forEach(reportRemoved) }
      rediscoveryTimer?.fire(after: DiscoveryLimits.rediscoveryTime)
    }
    let callback: AvahiServiceBrowserCallback = { _, interface, transport, event, name, _, _, _, context in
      (avahiObject(from: context) as ServiceBrowser?)?.handle(event, InstanceKey(name, interface, transport))
    }
    guard let made = backEnd.makeBrowsers(type: type, callback: callback, context: avahiContext(of: self))
    else { throw Avahi.failure(backEnd.lastError, "look for peers") }
    browsers = made
  }

  func stop() {
    for key in instances.keys { untrack(key) }
    for browser in browsers { backEnd?.freeBrowser(browser) }
    browsers = []
    rediscoveryTimer = nil
    backEnd = nil
  }

  func handle(_ event: AvahiBrowserEvent, _ key: InstanceKey?) {
    if event == AVAHI_BROWSER_FAILURE, let backEnd {
      report(.failed(Avahi.failure(backEnd.lastError, "look for peers").description))
      onFailure()
    } else if event == AVAHI_BROWSER_NEW, let key {
      track(key)
    } else if event == AVAHI_BROWSER_REMOVE, let key {
      untrack(key)
      reportRemoved(key)
    }
  }

  /// Starts a resolver for a newly found instance, unless the limit on tracked instances prevents it.
  private func track(_ key: InstanceKey) {
    guard instances[key] == nil else { return }
    if instances.count >= DiscoveryLimits.sightings {
      // At the limit, an instance that is not resolved makes room. Its publisher has probably died.
      guard let unresolved = instances.keys.first(where: { !reported.contains($0) }) else { return }
      untrack(unresolved)
    }
    let instance = TrackedInstance(key, by: self)
    let callback: AvahiServiceResolverCallback = { _, _, _, _, _, _, _, _, address, port, text, _, context in
      guard let instance: TrackedInstance = avahiObject(from: context) else { return }
      // Avahi passes no address when resolving fails, as it does once the address record has expired.
      guard let address else {
        instance.serviceBrowser.reportRemoved(instance.key)
        return
      }
      instance.serviceBrowser.reportResolved(instance.key, at: address, port: port, text: text)
    }
    instance.resolver = backEnd?.makeResolver(
      for: key, type: type, callback: callback, context: avahiContext(of: instance))
    if instance.resolver != nil { instances[key] = instance }
  }

  private func untrack(_ key: InstanceKey) {
    if let resolver = instances[key]?.resolver { backEnd?.freeResolver(resolver) }
    instances[key] = nil
  }

  private func reportResolved(
    _ key: InstanceKey, at address: UnsafePointer<AvahiAddress>, port: UInt16, text: AvahiText
  ) {
    guard let host = InterfaceAddress(address.pointee, on: key.interface).host else { return }
    reported.insert(key)
    unconfirmed.remove(key)
    let service = ResolvedService(
      instance: key.instance, interface: UInt32(key.interface), isIPv6Transport: key.transport == Avahi.ipv6,
      address: host, port: port, text: Avahi.strings(in: text))
    report(.resolved(service))
  }

  private func reportRemoved(_ key: InstanceKey) {
    guard reported.remove(key) != nil else { return }
    report(
      .removed(
        instance: key.instance, interface: UInt32(key.interface), isIPv6Transport: key.transport == Avahi.ipv6
      ))
  }
}
