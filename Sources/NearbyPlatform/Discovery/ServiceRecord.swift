/// The description of a DNS-SD service that this process publishes through `ServiceDiscovery`.
package struct ServiceRecord: Sendable, Equatable {
  /// The instance name, of 1 to 63 bytes. If the name is taken on the link, Avahi appends a number.
  package var instance: String
  /// The service type, such as `_ferry._tcp`.
  package var type: String
  package var port: UInt16
  /// The TXT record's strings, in order.
  package var text: [[UInt8]]
  /// The index of the only interface to publish on, or nil for all interfaces that discovery uses.
  package var interface: UInt32?
  /// A random host name, without `.local`, under which to publish the addresses. Nil means the responder's
  /// own host name.
  package var hostName: String?

  package init(instance: String, type: String, port: UInt16, text: [[UInt8]]) {
    self.instance = instance
    self.type = type
    self.port = port
    self.text = text
  }
}

/// A service that a browse found on one interface over one IP version. The name, address, port and text are
/// whatever the publisher sent, and are not authenticated.
package struct ResolvedService: Sendable, Equatable {
  package let instance: String
  package let interface: UInt32
  /// Whether the service's records arrived over IPv6.
  package let isIPv6Transport: Bool
  /// The numeric IP address, with `%zone` if it is link-local IPv6.
  package let address: String
  package let port: UInt16
  package let text: [[UInt8]]
}

extension ResolvedService {
  /// Creates the result that a browse would report if `record` were published at `address`. The interface
  /// index is 0.
  package init(_ record: ServiceRecord, at address: String, port: UInt16? = nil) {
    self.init(
      instance: record.instance, interface: 0, isIPv6Transport: false, address: address,
      port: port ?? record.port, text: record.text)
  }
}

/// A change that a browse reports to its handler.
package enum BrowseEvent: Sendable, Equatable {
  /// A service was found. The event is repeated when the service's records change or its publisher restarts.
  case resolved(ResolvedService)
  /// A service is gone. The event always follows a `resolved` event with the same instance, interface and IP
  /// version.
  case removed(instance: String, interface: UInt32, isIPv6Transport: Bool)
  /// Browsing has failed for the given reason. It continues by itself once the back end has restarted.
  case failed(String)
}

/// A failure to publish or browse, with a description that is worded for the user.
package struct DiscoveryError: Error, Equatable, CustomStringConvertible {
  package let description: String
}
