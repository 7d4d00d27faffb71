/// A DNS-SD service as its owner publishes it.
package struct ServiceRecord: Sendable, Equatable {
  /// 1 to 63 bytes, unique on the link. A taken name gets a number.
  package var instance: String
  /// Such as `_ferry._tcp`.
  package var type: String
  package var port: UInt16
  /// The TXT record's strings, in order.
  package var text: [[UInt8]]
  /// The index of the one interface to publish on. Nil for all that discovery uses.
  package var interface: UInt32?
  /// A random label to publish the addresses under, in place of the responder's own host name.
  package var hostName: String?

  package init(instance: String, type: String, port: UInt16, text: [[UInt8]]) {
    self.instance = instance
    self.type = type
    self.port = port
    self.text = text
  }
}

/// A service as heard on one interface over one IP version. All of it is the publisher's claim.
package struct ResolvedService: Sendable, Equatable {
  package let instance: String
  package let interface: UInt32
  package let isIPv6Transport: Bool
  /// Numeric, with `%zone` when it is link-local IPv6.
  package let address: String
  package let port: UInt16
  package let text: [[UInt8]]
}

extension ResolvedService {
  /// `record` as it would be heard from `address`, on no interface.
  package init(_ record: ServiceRecord, at address: String, port: UInt16? = nil) {
    self.init(
      instance: record.instance, interface: 0, isIPv6Transport: false, address: address,
      port: port ?? record.port,
      text: record.text)
  }
}

package enum BrowseEvent: Sendable, Equatable {
  /// Repeated when the records change or their publisher restarts.
  case resolved(ResolvedService)
  /// Follows only a `resolved` with the same three values.
  case removed(instance: String, interface: UInt32, isIPv6Transport: Bool)
  /// Browsing has stopped for now. It starts again by itself when it can.
  case failed(String)
}

package struct DiscoveryError: Error, Equatable, CustomStringConvertible {
  package let description: String
}
