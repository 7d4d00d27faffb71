import CNearbyLinux
import Glibc

extension Socket {
  /// What the kernel knows about the sending direction of a TCP connection.
  package struct Statistics: Sendable {
    /// The smoothed round-trip time.
    package let roundTrip: Duration
    package let leastRoundTrip: Duration
    /// The congestion window, in packets.
    package let window: Int
    /// The number of packets that were sent again since the connection began.
    package let resentPackets: Int
    /// The number of bytes that were written to the socket and wait for their turn.
    package let unsentBytes: Int
  }

  /// The connection's statistics, or nil if the socket is not a TCP socket.
  package var statistics: Statistics? {
    var info = ferry_tcp_info()
    var length = socklen_t(MemoryLayout<ferry_tcp_info>.size)
    let result: Int32 = descriptor.withNumber { getsockopt($0, Int32(IPPROTO_TCP), TCP_INFO, &info, &length) }
    guard result == 0 else { return nil }
    return Statistics(
      roundTrip: .microseconds(info.rtt), leastRoundTrip: .microseconds(info.min_rtt),
      window: Int(info.snd_cwnd), resentPackets: Int(info.total_retrans), unsentBytes: Int(info.notsent_bytes)
    )
  }
}
