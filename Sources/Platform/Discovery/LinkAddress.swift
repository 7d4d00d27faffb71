import CAvahi
import CLinux
import Glibc

/// An address at which neighbours on one interface reach this machine.
struct LinkAddress: Equatable {
  let index: AvahiIfIndex
  /// Numeric, without a zone.
  let address: String

  /// The addresses worth publishing on `interfaces`, or on all when that is empty.
  ///
  /// Where an interface has a link-local IPv6 address, that is its only IPv6 one: whoever hears the
  /// announcement can reach it, and it outlasts prefixes and privacy addresses.
  static func current(on interfaces: [String]) -> [LinkAddress] {
    var list: UnsafeMutablePointer<ifaddrs>?
    guard getifaddrs(&list) == 0, let list else { return [] }
    defer { freeifaddrs(list) }
    let all: [LinkAddress] = sequence(first: list, next: \.pointee.ifa_next).compactMap { entry in
      let name: String = String(String(cString: entry.pointee.ifa_name).prefix { $0 != ":" })
      guard interfaces.isEmpty || interfaces.contains(name), let address = entry.pointee.ifa_addr,
        [AF_INET, AF_INET6].contains(Int32(address.pointee.sa_family))
      else { return nil }
      var text: [CChar] = Array(repeating: 0, count: 128)
      let size: socklen_t = socklen_t(MemoryLayout<sockaddr_in6>.size)
      guard getnameinfo(address, size, &text, 128, nil, 0, NI_NUMERICHOST) == 0 else { return nil }
      let bytes: [UInt8] = text.map(UInt8.init(bitPattern:)).prefix { $0 != 0 && $0 != UInt8(ascii: "%") }
      return LinkAddress(
        index: AvahiIfIndex(if_nametoindex(name)), address: String(decoding: bytes, as: UTF8.self))
    }
    let linkLocal: Set<AvahiIfIndex> = Set(all.filter(\.isLinkLocalIPv6).map(\.index))
    return all.filter { !$0.address.contains(":") || $0.isLinkLocalIPv6 || !linkLocal.contains($0.index) }
  }

  /// A descriptor that becomes readable when an address comes or goes.
  static func changes() throws(SystemError) -> Descriptor {
    let action: String = "follow the network's addresses"
    let kind: Int32 = Int32(SOCK_RAW.rawValue | SOCK_CLOEXEC.rawValue | SOCK_NONBLOCK.rawValue)
    let number: Int32 = try systemCall(action) { socket(AF_NETLINK, kind, NETLINK_ROUTE) }
    let descriptor: Descriptor = Descriptor(owning: number)
    let groups: sockaddr_nl = sockaddr_nl(
      nl_family: UInt16(AF_NETLINK), nl_pad: 0, nl_pid: 0,
      nl_groups: UInt32(RTMGRP_IPV4_IFADDR | RTMGRP_IPV6_IFADDR))
    try systemCall(action) {
      withUnsafeBytes(of: groups) {
        bind(number, $0.baseAddress?.assumingMemoryBound(to: sockaddr.self), socklen_t($0.count))
      }
    }
    return descriptor
  }

  var isLinkLocalIPv6: Bool { address.hasPrefix("fe80:") }

  /// The address as it is dialled.
  var zoned: String {
    guard isLinkLocalIPv6 else { return address }
    var name: [CChar] = Array(repeating: 0, count: Int(IF_NAMESIZE))
    return address + "%" + (if_indextoname(UInt32(index), &name).map { String(cString: $0) } ?? "\(index)")
  }
}
