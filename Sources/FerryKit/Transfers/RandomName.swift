import FerryHome
import NearbyPlatform

/// Returns `bytes` random bytes as hexadecimal digits. The result is for unique names, and must not serve as
/// a secret.
func randomName(bytes: Int) -> String {
  hexadecimal((0..<bytes).map { _ in UInt8.random(in: .min ... .max) })
}
