import CNearbyAvahi

typealias AvahiText = UnsafeMutablePointer<AvahiStringList>?
typealias AvahiName = UnsafePointer<CChar>?

/// What the system daemon's client and the embedded server both do. Handles are Avahi's own.
/// Calls that make one return nil on failure, and the others a negative code.
protocol AvahiBackEnd: AnyObject {
  var kind: ServiceDiscovery.BackEnd { get }
  /// False while the daemon settles on its host name, which every service points to.
  var canPublish: Bool { get }
  var lastError: Int32 { get }
  /// The name that services point to. Nil for the machine's own, whose addresses the back end publishes
  /// itself.
  var hostName: String? { get }

  /// `announcement` is told of the group's collisions.
  func makeGroup(for announcement: Announcement?) -> OpaquePointer?
  func add(_ record: ServiceRecord, at host: String?, to group: OpaquePointer) -> Int32
  func add(_ address: InterfaceAddress, of host: String, to group: OpaquePointer) -> Int32
  func updateText(of record: ServiceRecord, in group: OpaquePointer) -> Int32
  func commit(_ group: OpaquePointer) -> Int32
  /// Says goodbye for the group's records.
  func freeGroup(_ group: OpaquePointer)

  func makeBrowsers(type: String, callback: AvahiServiceBrowserCallback, context: UnsafeMutableRawPointer)
    -> [OpaquePointer]?
  func freeBrowser(_ browser: OpaquePointer)
  func makeResolver(
    for key: SightingKey, type: String, callback: AvahiServiceResolverCallback,
    context: UnsafeMutableRawPointer
  ) -> OpaquePointer?
  func freeResolver(_ resolver: OpaquePointer)

  /// False when only a restart can follow this change of the machine's addresses.
  func suits(_ addresses: [InterfaceAddress]) -> Bool
  /// Every group, browser and resolver must have been freed.
  func close()
}

/// The C signatures that the two libraries share.
enum AvahiFunction {
  typealias Action = @convention(c) (OpaquePointer) -> Void
  typealias Query = @convention(c) (OpaquePointer) -> Int32
  typealias NewBrowser =
    @convention(c) (
      OpaquePointer, AvahiIfIndex, AvahiProtocol, AvahiName, AvahiName, UInt32, AvahiServiceBrowserCallback,
      UnsafeMutableRawPointer
    ) -> OpaquePointer?
  typealias NewResolver =
    @convention(c) (
      OpaquePointer, AvahiIfIndex, AvahiProtocol, AvahiName, AvahiName, AvahiName, AvahiProtocol, UInt32,
      AvahiServiceResolverCallback, UnsafeMutableRawPointer
    ) -> OpaquePointer?
}

enum Avahi {
  static let anyInterface = AvahiIfIndex(AVAHI_IF_UNSPEC)
  static let anyProtocol = AvahiProtocol(AVAHI_PROTO_UNSPEC)
  static let ipv4 = AvahiProtocol(AVAHI_PROTO_INET)
  static let ipv6 = AvahiProtocol(AVAHI_PROTO_INET6)
  /// Named outright, so that a daemon set up for another domain never sends a unicast query.
  static let domain: String = "local"

  /// A random name has no rival to probe for, and must be ready before the services that point to it. With
  /// reverse records, two responders on one machine would fight for ever.
  static let addressFlags: UInt32 = AVAHI_PUBLISH_NO_REVERSE.rawValue | AVAHI_PUBLISH_NO_PROBE.rawValue

  static func failure(_ code: Int32, _ action: String) -> DiscoveryError {
    let remedy: String =
      switch Int(code) {
      case AVAHI_ERR_NOT_PERMITTED: "Allow user services under [publish] in /etc/avahi/avahi-daemon.conf."
      case AVAHI_ERR_NO_NETWORK: "Check that no other program holds UDP port 5353 for itself."
      default: "Peers can still be reached by address."
      }
    let reason = String(cString: avahi_strerror(code)).lowercased()
    return DiscoveryError(description: "cannot \(action): \(reason). \(remedy)")
  }

  static func withList<Result>(of strings: [[UInt8]], _ body: (AvahiText) -> Result) -> Result {
    let list: AvahiText = strings.reduce(nil) { avahi_string_list_add_arbitrary($0, $1, $1.count) }
    defer { avahi_string_list_free(list) }
    return body(list)
  }

  /// Avahi keeps its lists last string first.
  static func strings(in list: AvahiText) -> [[UInt8]] {
    guard let list else { return [] }
    return sequence(first: list, next: { avahi_string_list_get_next($0) }).reversed().map {
      Array(UnsafeBufferPointer(start: avahi_string_list_get_text($0), count: avahi_string_list_get_size($0)))
    }
  }
}
