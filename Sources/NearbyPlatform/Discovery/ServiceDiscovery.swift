import CNearbyAvahi
import Dispatch

/// Publishes and browses for DNS-SD services over multicast DNS, for a node's discovery and for `ferry
/// doctor`.
///
/// It uses the system's Avahi daemon if one runs, and otherwise a responder inside this process. It adapts to
/// changes of links and addresses, and keeps working if the daemon exits.
///
/// Any thread may call it. `init`, `publish`, `browse` and `stop` block on the discovery thread, which may
/// itself be waiting for the daemon. All other calls return at once.
package final class ServiceDiscovery: Sendable {
  /// The responder in use: the system's Avahi daemon, or a responder embedded in this process.
  package enum BackEnd: Sendable {
    case daemon
    case embedded
  }

  /// A handle to a service, which stays published until it is withdrawn or discovery stops.
  package struct Publication: Sendable {
    fileprivate let announcement: Announcement
    fileprivate let discovery: ServiceDiscovery

    package func update(text: [[UInt8]]) throws {
      try ServiceDiscovery.check(text: text)
      discovery.loop.submit { announcement.update(text: text) }
    }

    package func withdraw() { discovery.loop.submit { discovery.responder.remove(announcement) } }
  }

  /// A handle to a browse, which continues until it is stopped or discovery stops.
  package struct Browse: Sendable {
    fileprivate let serviceBrowser: ServiceBrowser
    fileprivate let discovery: ServiceDiscovery

    /// Stops browsing. Events that are already queued may still reach the handler afterwards.
    package func stop() { discovery.loop.submit { discovery.responder.remove(serviceBrowser) } }
  }

  private let loop: AvahiLoop
  private let responder: Responder
  /// The serial queue on which browse handlers run. It is separate from the discovery thread, so a handler
  /// may call back into discovery or take a lock that a caller of discovery holds.
  private let handlers = DispatchQueue(label: "ferry.discovery")
  /// The task that passes network changes on to the responder.
  private let following: Task<Void, Never>

  /// Starts discovery on the named interfaces, including any that appear later. An empty list means all
  /// interfaces.
  package init(interfaces: [String], observer: NetworkObserver = .shared) throws {
    let changes: NetworkChanges = try observer.changes()
    let loop = try AvahiLoop()
    let responder = Responder(on: loop, interfaces: interfaces)
    self.loop = loop
    self.responder = responder
    do {
      try loop.perform { try responder.start() }
    } catch {
      loop.stop { responder.stop() }
      throw error
    }
    following = Task.detached {
      while (try? await changes.next(after: DiscoveryLimits.changeDelay)) != nil {
        loop.submit { responder.refreshAddresses() }
      }
    }
  }

  deinit { beginStopping() }

  package var backEnd: BackEnd { responder.kind.withLock { $0 } }

  /// Publishes a service. Other devices see it after about a second, which multicast DNS takes to check that
  /// the name is free.
  package func publish(_ record: ServiceRecord) throws -> Publication {
    try Self.check(type: record.type)
    try Self.check(text: record.text)
    guard !record.instance.utf8.contains(0), avahi_is_valid_service_name(record.instance) != 0 else {
      throw DiscoveryError(
        description: "cannot advertise \"\(printable(record.instance))\": use a name of 1 to 63 bytes.")
    }
    let announcement = Announcement(record)
    try loop.perform { [responder] in try responder.add(announcement) }
    return Publication(announcement: announcement, discovery: self)
  }

  /// Starts to report the instances of the service `type` to `handler`, including this process's own.
  package func browse(type: String, _ handler: @escaping @Sendable (BrowseEvent) -> Void) throws -> Browse {
    try Self.check(type: type)
    let serviceBrowser = ServiceBrowser(type: type) { [handlers] event in
      handlers.async { handler(event) }
    }
    try loop.perform { [responder] in try responder.add(serviceBrowser) }
    return Browse(serviceBrowser: serviceBrowser, discovery: self)
  }

  /// Chooses the back end again and repeats all announcements and queries, as is needed after the machine has
  /// slept.
  package func refresh() { loop.submit { [responder] in responder.restartSoon() } }

  /// Withdraws every service, stops every browse, and blocks until the discovery thread has ended.
  package func stop() {
    beginStopping()
    loop.waitUntilStopped()
  }

  private func beginStopping() {
    following.cancel()
    loop.stop { [responder] in responder.stop() }
  }

  private static func check(type: String) throws(DiscoveryError) {
    guard avahi_is_valid_service_type_strict(type) == 0 else { return }
    throw DiscoveryError(description: "\"\(printable(type))\" is not a service type such as _ferry._tcp.")
  }

  private static func check(text: [[UInt8]]) throws(DiscoveryError) {
    guard text.allSatisfy({ $0.count <= DiscoveryLimits.textStringBytes }),
      text.reduce(0, { $0 + $1.count + 1 }) <= DiscoveryLimits.textBytes
    else {
      throw DiscoveryError(
        description: "cannot advertise that much: keep each entry within \(DiscoveryLimits.textStringBytes) "
          + "bytes and all within \(DiscoveryLimits.textBytes).")
    }
  }
}
