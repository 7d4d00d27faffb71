import CNearbyAvahi
import Dispatch

/// DNS-SD over multicast DNS: through the system's Avahi daemon when one runs, else from this process.
///
/// It follows changes of links and addresses, and outlives the daemon. `init`, `publish`, `browse` and
/// `shutDown` wait for its thread, which may be waiting for the daemon; the other calls return at once.
package final class ServiceDiscovery: Sendable {
  package enum BackEnd: Sendable {
    case daemon
    case embedded
  }

  /// A service that stays published until it is withdrawn or discovery shuts down.
  package struct Publication: Sendable {
    fileprivate let announcement: Announcement
    fileprivate let discovery: ServiceDiscovery

    package func update(text: [[UInt8]]) throws {
      try ServiceDiscovery.check(text: text)
      discovery.loop.submit { announcement.update(text: text) }
    }

    package func withdraw() { discovery.loop.submit { discovery.responder.remove(announcement) } }
  }

  package struct Browse: Sendable {
    fileprivate let serviceBrowser: ServiceBrowser
    fileprivate let discovery: ServiceDiscovery

    /// Events already on their way may still reach the handler.
    package func stop() { discovery.loop.submit { discovery.responder.remove(serviceBrowser) } }
  }

  private let loop: AvahiLoop
  private let responder: Responder
  /// Handlers run here, in order, so that they may call back into discovery or share a lock with a caller.
  private let handlers = DispatchQueue(label: "ferry.discovery")

  /// Uses the named interfaces, now or once they appear, or all when there are none.
  package init(interfaces: [String]) throws {
    loop = try AvahiLoop()
    responder = Responder(on: loop, interfaces: interfaces)
    try loop.perform { [responder] in try responder.start() }
  }

  deinit { loop.stop { [responder] in responder.stop() } }

  package var backEnd: BackEnd { responder.kind.withLock { $0 } }

  /// Others hear of the service after about a second, the time it takes to check that its name is free.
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

  /// Reports the instances of `type`, this process's own included.
  package func browse(type: String, _ handler: @escaping @Sendable (BrowseEvent) -> Void) throws -> Browse {
    try Self.check(type: type)
    let serviceBrowser = ServiceBrowser(type: type) { [handlers] event in
      handlers.async { handler(event) }
    }
    try loop.perform { [responder] in try responder.add(serviceBrowser) }
    return Browse(serviceBrowser: serviceBrowser, discovery: self)
  }

  /// Announces and queries afresh, as is needed after a sleep, and chooses the back end again.
  package func refresh() { loop.submit { [responder] in responder.restartSoon() } }

  /// Says goodbye for every service and ends the thread.
  package func shutDown() {
    loop.stop { [responder] in responder.stop() }
    loop.waitUntilStopped()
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
