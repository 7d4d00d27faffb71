import CNearbyAvahi

/// Avahi's linked list of the strings in a TXT record. Nil is the empty list.
typealias AvahiText = UnsafeMutablePointer<AvahiStringList>?
/// A C string that Avahi takes or reports, such as a service name, type or domain.
typealias AvahiName = UnsafePointer<CChar>?

/// The C function types that libavahi-client and libavahi-core have in common.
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

/// Constants and conversions that the discovery code needs for both Avahi back ends.
enum Avahi {
  static let anyInterface = AvahiIfIndex(AVAHI_IF_UNSPEC)
  static let anyProtocol = AvahiProtocol(AVAHI_PROTO_UNSPEC)
  static let ipv4 = AvahiProtocol(AVAHI_PROTO_INET)
  static let ipv6 = AvahiProtocol(AVAHI_PROTO_INET6)
  /// The multicast DNS domain. Every call names it explicitly, so that a daemon that is configured for
  /// another domain never sends a unicast query.
  static let domain: String = "local"

  /// The flags for publishing an address record.
  ///
  /// Probing is off, because a random host name cannot collide and must be ready before the services that
  /// point to it. Reverse records are off, because two responders on one machine would conflict over them
  /// endlessly.
  static let addressFlags: UInt32 = AVAHI_PUBLISH_NO_REVERSE.rawValue | AVAHI_PUBLISH_NO_PROBE.rawValue

  /// Returns the error for an Avahi error code, with a remedy. `action` completes the sentence "cannot …".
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

  /// Calls `body` with `strings` as an Avahi list, which is freed when `body` returns.
  static func withList<Result>(of strings: [[UInt8]], _ body: (AvahiText) -> Result) -> Result {
    let list: AvahiText = strings.reduce(nil) { avahi_string_list_add_arbitrary($0, $1, $1.count) }
    defer { avahi_string_list_free(list) }
    return body(list)
  }

  /// Returns the strings of a TXT record in their published order. Avahi's list holds them in reverse.
  static func strings(in list: AvahiText) -> [[UInt8]] {
    guard let list else { return [] }
    return sequence(first: list, next: { avahi_string_list_get_next($0) }).reversed().map {
      Array(UnsafeBufferPointer(start: avahi_string_list_get_text($0), count: avahi_string_list_get_size($0)))
    }
  }
}

/// Returns `object` as the context pointer for an Avahi callback. The pointer does not retain the object, so
/// the object must free its Avahi handles before it is deallocated.
func avahiContext(of object: AnyObject) -> UnsafeMutableRawPointer {
  Unmanaged.passUnretained(object).toOpaque()
}

/// Returns the object for which `avahiContext(of:)` made the pointer `context`.
func avahiObject<Object: AnyObject>(from context: UnsafeMutableRawPointer?) -> Object? {
  context.map { Unmanaged<Object>.fromOpaque($0).takeUnretainedValue() }
}
