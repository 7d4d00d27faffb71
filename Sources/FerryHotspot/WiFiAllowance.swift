import FerryHome
import NearbyPlatform

/// The consent that `ferry hotspot allow` gives to the running commands of a home: for a few minutes, the Wi-Fi
/// may leave its network for a trusted device. It is an empty file, whose time says when it was given.
package struct WiFiAllowance: Sendable {
  private static let name = Array("wifi-allowed".utf8)

  private let folder: LocalPath

  package init(under settings: Settings) { folder = settings.state }

  package func give() throws {
    let state = try Directory(at: folder)
    _ = try state.openLockFile(Self.name)
    try state.setModified(.now, of: Self.name)
  }

  package var isInForce: Bool {
    guard let given = try? Directory(at: folder).status(of: Self.name)?.modified else { return false }
    return given <= .now && given.age < HotspotLimits.allowanceTime
  }

  package func wait() async throws {
    while await !onBlockingThreads({ isInForce }) { try await Task.sleep(for: HotspotLimits.allowanceCheck) }
  }
}
