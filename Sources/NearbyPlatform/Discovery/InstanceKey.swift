import CNearbyAvahi
import Glibc

/// The identity of a service instance on one interface over one IP version. Avahi reports each such
/// combination separately, so `ServiceBrowser` tracks each separately.
struct InstanceKey: Hashable {
  /// The instance name as a NUL-terminated C string, exactly as received. It need not be valid UTF-8.
  let name: [CChar]
  let interface: AvahiIfIndex
  /// The IP version over which the instance's records arrived.
  let transport: AvahiProtocol

  init?(_ name: AvahiName, _ interface: AvahiIfIndex, _ transport: AvahiProtocol) {
    guard let name, interface > 0 else { return nil }
    self.name = Array(UnsafeBufferPointer(start: name, count: strlen(name) + 1))
    self.interface = interface
    self.transport = transport
  }

  var instance: String { String(decoding: name.dropLast().map(UInt8.init(bitPattern:)), as: UTF8.self) }
}
