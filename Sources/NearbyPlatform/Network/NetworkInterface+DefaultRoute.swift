extension NetworkInterface {
  /// The maximum size of `/proc/net/route` that is read. It is far more than a laptop or a server needs.
  private static let routeTableBytes: Int = 1 << 20

  /// The metric of each IPv4 default route through this interface, keyed by the local address that the route
  /// uses. The kernel uses the route with the lowest metric.
  package var defaultRouteMetrics: [SocketAddress: Int] {
    let table: [UInt8] =
      (try? Input.file(at: "/proc/net/route")?.readToEnd(atMost: Self.routeTableBytes)) ?? []
    var metrics: [SocketAddress: Int] = [:]
    for line in String(decoding: table, as: UTF8.self).split(separator: "\n") {
      // The columns are interface, destination, router, flags, references, use, metric and mask.
      let columns: [Substring] = line.split(separator: "\t")
      guard columns.count > 7, columns[0] == name, UInt32(columns[7], radix: 16) == 0,
        let number = UInt32(columns[2], radix: 16), let metric = Int(columns[6]),
        let router = SocketAddress(ip: withUnsafeBytes(of: number, Array.init), port: 0)
      else { continue }
      let subnet: Subnet? = subnets.first { $0.contains(router) }
      if let address = addresses.first(where: { subnet?.contains($0) ?? !$0.isIPv6 }) {
        metrics[address] = min(metric, metrics[address] ?? .max)
      }
    }
    return metrics
  }
}
