import NearbyPlatform

/// A path is encoded as bytes for the control socket, because it need not be UTF-8.
extension LocalPath: Codable {
  public init(from decoder: any Decoder) throws { self.init(bytes: try [UInt8](from: decoder)) }
  public func encode(to encoder: any Encoder) throws { try bytes.encode(to: encoder) }
}
