extension NetworkInterface {
  /// More than the routing table of a laptop or a server ever has.
  private static let routeTableBytes: Int = 1 << 20

  /// Its addresses from which IPv4's default routes lead, each with the route's metric. The lowest is the one in use.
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
