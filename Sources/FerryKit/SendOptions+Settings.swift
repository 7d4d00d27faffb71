import FerryHome
import NearbyResources

extension SendOptions {
  /// Creates the options that the compression, rate limit and relay settings call for.
  init(_ settings: Settings) {
    let compression: Compression =
      switch settings.compression {
      case .auto: .automatic
      case .off: .off
      case .zstd: .zstd
      case .deflate: .deflate
      }
    self.init(compression: compression, limit: settings.limit.map { RateLimit(bytesPerSecond: $0) })
    if settings.relay { relay = RelayGroup() }
  }
}
