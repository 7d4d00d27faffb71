import Glibc
import NearbyPlatform

/// A non-blocking L2CAP socket on Bluetooth LE, which carries packets reliably and in order.
///
/// It needs no privilege and no Bluetooth pairing, and is not encrypted: the node's TLS runs on it.
struct L2CAPSocket: Sendable {
  // The kernel's constants, which only BlueZ's headers name.
  private static let family: Int32 = 31
  private static let level: Int32 = 274
  private static let sendMTU: Int32 = 12
  /// The size of `struct sockaddr_l2`, and the offset of its PSM.
  private static let addressSize: Int = 14
  private static let psmOffset: Int = 2

  let descriptor: Descriptor

  /// Returns a socket that listens on `adapter`, and the PSM that the kernel chose for it.
  static func listening(on adapter: BluetoothAddress) throws -> (socket: L2CAPSocket, psm: UInt8) {
    let socket: L2CAPSocket = try bound(to: adapter)
    let action: String = "listen on Bluetooth"
    try systemCall(action) { socket.descriptor.withNumber { listen($0, Int32(BluetoothLimits.greetings)) } }
    var address = [UInt8](repeating: 0, count: addressSize)
    try socket.call(action, with: &address) { number, pointer, size in
      var size: socklen_t = size
      return getsockname(number, pointer, &size)
    }
    return (socket, address[psmOffset])
  }

  static func connected(to place: BluetoothPlace, from adapter: BluetoothAddress) async throws -> L2CAPSocket
  {
    let socket: L2CAPSocket = try bound(to: adapter)
    let action: String = "connect by Bluetooth"
    var address: [UInt8] = socketAddress(place.address, psm: place.psm)
    try socket.call(action, with: &address) { connect($0, $1, $2) == 0 || errno == EINPROGRESS ? 0 : -1 }
    try await socket.descriptor.wait(until: .writable)
    try Task.checkCancellation()
    try Socket(connected: socket.descriptor).checkConnected()
    return socket
  }

  func accept() async throws -> L2CAPSocket {
    let number: Int32 = try await descriptor.whenReady(.readable, "accept a Bluetooth connection") {
      Glibc.accept($0, nil, nil)
    }
    _ = fcntl(number, F_SETFD, FD_CLOEXEC)
    _ = fcntl(number, F_SETFL, O_NONBLOCK)
    return L2CAPSocket(descriptor: Descriptor(owning: number))
  }

  /// The address of the other end, or nil if it has gone.
  var remoteAddress: BluetoothAddress? {
    var address = [UInt8](repeating: 0, count: Self.addressSize)
    let result: Void? = try? call("read an address", with: &address) { number, pointer, size in
      var size: socklen_t = size
      return getpeername(number, pointer, &size)
    }
    return result.map {
      BluetoothAddress(bytes: address[4..<10].reversed(), kind: address[12] == 1 ? .public : .random)
    }
  }

  /// The most bytes of a packet that both ends can handle.
  var packetBytes: Int {
    var mtu = UInt16(BluetoothLimits.packetBytes)
    var size = socklen_t(MemoryLayout<UInt16>.size)
    _ = descriptor.withNumber { getsockopt($0, Self.level, Self.sendMTU, &mtu, &size) }
    return min(max(Int(mtu), 2), BluetoothLimits.packetBytes)
  }

  private static func bound(to adapter: BluetoothAddress) throws -> L2CAPSocket {
    let type = Int32(SOCK_SEQPACKET.rawValue | SOCK_NONBLOCK.rawValue | SOCK_CLOEXEC.rawValue)
    let number: Int32 = try systemCall("use Bluetooth") { Glibc.socket(family, type, 0) }
    let socket = L2CAPSocket(descriptor: Descriptor(owning: number))
    var address: [UInt8] = socketAddress(adapter, psm: 0)
    try socket.call("use Bluetooth", with: &address) { bind($0, $1, $2) }
    return socket
  }

  /// Returns a `struct sockaddr_l2`: the family, the PSM, the reversed address, no channel, and its kind.
  private static func socketAddress(_ address: BluetoothAddress, psm: UInt8) -> [UInt8] {
    let head: [UInt8] = withUnsafeBytes(of: sa_family_t(family)) { Array($0) } + [psm, 0]
    let tail: [UInt8] = [0, 0, address.kind == .public ? 1 : 2, 0]
    return head + address.bytes.reversed() + tail
  }

  private func call(
    _ action: String, with address: inout [UInt8],
    _ function: (Int32, UnsafeMutablePointer<sockaddr>?, socklen_t) -> Int32
  ) throws {
    try address.withUnsafeMutableBytes { bytes in
      let pointer = bytes.baseAddress?.assumingMemoryBound(to: sockaddr.self)
      _ = try systemCall(action) {
        descriptor.withNumber { function($0, pointer, socklen_t(Self.addressSize)) }
      }
    }
  }
}
