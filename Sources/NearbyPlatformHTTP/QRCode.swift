import CNearbyQREncode
import Glibc
import NearbyPlatform

/// A QR code as a square of dark and light cells, called modules. The command and the desktop app draw one
/// for the page's URL. Creating a code loads libqrencode.
package struct QRCode: Sendable {
  /// The number of modules along each side.
  package let width: Int
  /// Whether each module is dark, row by row.
  private let modules: [Bool]

  package init(_ text: String) throws {
    typealias Encode = @convention(c) (UnsafePointer<CChar>, Int32, UInt32) -> UnsafeMutableRawPointer?
    let library = try DynamicLibrary("libqrencode.so.4", debianPackage: "libqrencode4")
    let encode: Encode = try library.function("QRcode_encodeString8bit")
    let release: @convention(c) (UnsafeMutableRawPointer) -> Void = try library.function("QRcode_free")
    // The lowest level of error correction keeps the code small, and a code on a screen is never damaged.
    guard let encoded = encode(text, 0, QR_ECLEVEL_L.rawValue) else {
      throw SystemError(errno, "make a QR code")
    }
    defer { release(encoded) }
    let code = encoded.load(as: QRcode.self)
    width = Int(code.width)
    modules = UnsafeBufferPointer(start: code.data, count: width * width).map { $0 & 1 == 1 }
  }

  /// Returns whether the module at column `x` and row `y` is dark. Positions outside the square are light.
  package func isDark(x: Int, y: Int) -> Bool {
    (0..<width).contains(x) && (0..<width).contains(y) && modules[y * width + x]
  }
}
